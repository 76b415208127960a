"""The settings that the runtime refuses to load.

The template's importer of configs uses this module too.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from .parameters import is_true

_TENSORRT = "only TensorRT has it"
_REASONS = {
    "is_shape_tensor": _TENSORRT,
    "is_non_linear_format_io": _TENSORRT,
    "response_cache": "the cache can replay an error as a success; to accept that, have it with "
    "the parameter allow_response_cache set to true",
}


class Unsupported(NamedTuple):
    message: Any
    """The part of the config that has `field`."""
    field: str
    subject: str
    reason: str


def unsupported(config: Any) -> Iterator[Unsupported]:
    """Those in a `ModelConfig` message."""
    parts = [(config, "")]
    for side in "input", "output":
        parts += [(entry, f' of {side} "{entry.name}"') for entry in getattr(config, side)]
    harmless = None if _caches_without_consent(config) else "response_cache"
    for message, of in parts:
        for field, _ in message.ListFields():
            if field.name in _REASONS and field.name != harmless:
                yield Unsupported(message, field.name, field.name + of, _REASONS[field.name])


def _caches_without_consent(config: Any) -> bool:
    consent = config.parameters.get("allow_response_cache")
    consents = consent is not None and is_true(consent.string_value)
    return bool(config.response_cache.enable) and not consents
