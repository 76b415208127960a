"""A config's parameters, which are all text, read as the runtime reads them."""


def is_true(text: str) -> bool:
    """The runtime refuses to load a model whose word is neither true nor false."""
    return text.strip().lower() in {"true", "1", "yes", "on"}
