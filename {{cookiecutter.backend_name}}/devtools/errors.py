"""The failure that `dev` reports as a message rather than a traceback."""


class DevError(RuntimeError):
    """Something that the user can put right; the message says how."""
