"""Remove what belongs to the old backend, or needs files that the new project lacks.

Each function changes the config in place and yields one notice for each change.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from ..scaffold import shown
from ..scaffold_loader import load_devtools
from . import supplied
from .reading import Message

_OLD_BACKEND = "it belongs to the old backend"
_MODEL_FILES = "open files with context().modelFile(name) in initializePipeline"

_MODEL_FIELDS = {
    "platform": _OLD_BACKEND,
    "runtime": _OLD_BACKEND,
    "default_model_filename": _MODEL_FILES,
    "cc_model_filenames": _MODEL_FILES,
    "model_operations": "link such libraries in CMakeLists.txt",
    "model_repository_agents": "they check or rewrite the old model's files",
    "model_metrics": "Triton 24.10, which `dev serve` installs, refuses the field",
}
_TENSOR_FIELDS = {"label_filename": "copy the file beside config.pbtxt, then put the line back"}
_OPTIMIZATION_FIELDS = dict.fromkeys(("graph", "cuda", "execution_accelerators"), _OLD_BACKEND)
_GROUP_FIELDS = dict.fromkeys(("profile", "secondary_devices"), "only TensorRT has it")


def prune(config: Message, files: Collection[str] = ()) -> Iterator[str]:
    """`files` are those that the new model's folder will have."""
    yield from _remove(config, _MODEL_FIELDS)
    for side in ("input", "output"):
        for entry in getattr(config, side):
            if getattr(entry, "label_filename", "") not in files:
                yield from _remove(entry, _TENSOR_FIELDS, of=f" of {side} {shown(entry.name)}")
    for entry in config.input:
        if len(entry.dims) != 3:
            reason = {"format": "Triton allows it only with 3 dims"}
            yield from _remove(entry, reason, of=f" of input {shown(entry.name)}")
    for group in config.instance_group:
        yield from _remove(group, _GROUP_FIELDS, of=" of an instance_group")
    yield from _remove(config.optimization, _OPTIMIZATION_FIELDS, of=" of optimization")
    if not config.optimization.ListFields():
        config.ClearField("optimization")
    yield from _prune_parameters(config)
    yield from _prune_versions(config)
    yield from _prune_unsupported(config)


def prune_warm_ups(config: Message, files: Collection[str]) -> Iterator[str]:
    """Run this last: a warm-up must fit the tensors and the batch size as they end up."""
    for index in reversed(range(len(config.model_warmup))):
        sample = config.model_warmup[index]
        if reason := _why_unusable(sample, config, files):
            yield f"removed model_warmup {shown(sample.name)}: {reason}"
            del config.model_warmup[index]


def _remove(message: Message, reasons: Mapping[str, str], of: str = "") -> Iterator[str]:
    for field, _ in message.ListFields():
        if field.name in reasons:
            message.ClearField(field.name)
            yield f"removed {field.name}{of}: {reasons[field.name]}"


def _prune_parameters(config: Message) -> Iterator[str]:
    reasons = {
        "TRITON_BATCH_STRATEGY_PATH": "the server would look for that library",
        "pipeline": "the runtime reads it as the name of a C++ class",
    }
    for key, reason in reasons.items():
        if key in config.parameters:
            del config.parameters[key]
            yield f"removed the parameter {key}: {reason}"


def _prune_versions(config: Message) -> Iterator[str]:
    policy = config.version_policy
    names_others = policy.HasField("specific") and set(policy.specific.versions) != {1}
    serves_none = policy.HasField("latest") and policy.latest.num_versions == 0
    if names_others or serves_none:
        yield from _remove(config, {"version_policy": "the new model has only version 1"})


def _prune_unsupported(config: Message) -> Iterator[str]:
    for found in load_devtools("config.unsupported").unsupported(config):
        found.message.ClearField(found.field)
        yield f"removed {found.subject}: {found.reason}"


def _why_unusable(sample: Message, config: Message, files: Collection[str]) -> str | None:
    named = [data.input_data_file for data in sample.inputs.values() if data.input_data_file]
    if any(f"warmup/{name}" not in files for name in named):
        return "its data files are not in the new project"
    if not 1 <= sample.batch_size <= max(config.max_batch_size, 1):
        return "its batch_size does not fit max_batch_size"
    inputs = {entry.name: entry for entry in config.input}
    required = {name for name, entry in inputs.items() if not entry.optional}
    given = set(sample.inputs) - supplied.input_names(config)
    if not required <= given <= set(inputs) or not all(
        _fits(sample.inputs[name], inputs[name]) for name in given
    ):
        return "it does not fit the inputs"
    return None


def _fits(data: Message, entry: Message) -> bool:
    return (
        data.data_type == entry.data_type
        and data.WhichOneof("input_data_type") is not None
        and len(data.dims) == len(entry.dims)
        and all(
            given >= 0 and dim in (given, -1)
            for given, dim in zip(data.dims, entry.dims, strict=True)
        )
    )
