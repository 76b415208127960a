"""The tensors of `sequence_batching`, which C++ declares and no client sends."""

from collections.abc import Iterator, Sequence
from typing import Any

from tritonclient.grpc import model_config_pb2

from ..tensors import Tensor, fits, format_shape
from .declaration import Declaration

_FLAG_TYPES = {
    "int32_false_true": model_config_pb2.TYPE_INT32,
    "fp32_false_true": model_config_pb2.TYPE_FP32,
    "bool_false_true": model_config_pb2.TYPE_BOOL,
}


def unlisted_names(config: Any, kind: str) -> set[str]:
    """Those that `input` or `output` is not to list. A state's output may stay where it is."""
    names = {tensor.name for _, tensor in _supplied(config, kind)}
    return names - {entry.name for entry in config.output} if kind == "output" else names


def faults(config: Any, declaration: Declaration) -> Iterator[str]:
    """These are the author's to mend: initial values and a control's meaning hang on the type."""
    for kind, declared in declaration.declared_sides().items():
        by_name = {tensor.name: tensor for tensor in declared}
        for field, wanted in _supplied(config, kind):
            subject, tensor = f'{field} "{wanted.name}"', by_name.get(wanted.name)
            if tensor is None and field == "state":
                yield f"{subject}: declare it in C++, as an {kind} of {_form(wanted)}"
            elif tensor is not None and not _agrees(wanted, tensor):
                forms = f"C++ declares {_form(tensor)}, the config says {_form(wanted)}"
                yield f"{subject}: {forms}; change one of them"


def _supplied(config: Any, kind: str) -> Iterator[tuple[str, Tensor]]:
    for entry in config.sequence_batching.control_input if kind == "input" else ():
        for control in entry.control:
            flags = (value for field, value in _FLAG_TYPES.items() if getattr(control, field))
            yield "control_input", _tensor(entry.name, next(flags, control.data_type), ())
    for state in config.sequence_batching.state:
        yield "state", _tensor(getattr(state, f"{kind}_name"), state.data_type, state.dims)


def _tensor(name: str, data_type: int, dims: Sequence[int]) -> Tensor:
    return Tensor.of(model_config_pb2.ModelInput(name=name, data_type=data_type, dims=dims), False)


def _agrees(wanted: Tensor, tensor: Tensor) -> bool:
    same_dims = fits(wanted.dims or (1,), tensor.dims or (1,))
    return same_dims and wanted.config_type == tensor.config_type


def _form(tensor: Tensor) -> str:
    return f"{tensor.config_type.removeprefix('TYPE_')} {format_shape(tensor.dims)}"
