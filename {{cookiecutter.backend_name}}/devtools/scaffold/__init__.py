"""From answers to a model's first files, for `dev add-model` and for the template itself.

The template loads this package by its path and under another name, with nothing installed but
Cookiecutter. So it imports only itself, the standard library and Jinja.
"""

from .answers import (
    ANSWER_KEYS,
    SEQUENCE_IDLE_MICROSECONDS,
    Project,
    canonical_answers,
    read_assignments,
    read_project,
    refuse_jinja,
)
from .datatypes import DATA_TYPES
from .errors import RefusalError, shown
from .names import backend_name_like, check_backend_name, dns_name
from .quoting import markdown_text, python_string, quote
from .rendering import Place, render
from .sample_inputs import examples
from .tensors import Tensor, check_tensor, format_tensors

__all__ = [
    "ANSWER_KEYS",
    "DATA_TYPES",
    "SEQUENCE_IDLE_MICROSECONDS",
    "Place",
    "Project",
    "RefusalError",
    "Tensor",
    "backend_name_like",
    "canonical_answers",
    "check_backend_name",
    "check_tensor",
    "dns_name",
    "examples",
    "format_tensors",
    "markdown_text",
    "python_string",
    "quote",
    "read_assignments",
    "read_project",
    "refuse_jinja",
    "render",
    "shown",
]
