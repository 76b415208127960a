"""Bring batching, streaming, sequences and instances in line with the answers.

Each function changes the config in place and yields one notice for each change that the answers
did not ask for outright.
"""

from __future__ import annotations

from collections.abc import Iterator

from tritonclient.grpc import model_config_pb2

from ..scaffold import SEQUENCE_IDLE_MICROSECONDS, Project
from .old_model import OldModel
from .reading import Message

_Group = model_config_pb2.ModelInstanceGroup


def uses_gpu(config: Message) -> bool:
    return any(_on_gpu(group) for group in config.instance_group)


def keeps_state(config: Message) -> bool:
    # An iterative sequence is one request, so there is nothing to keep between requests.
    return config.HasField("sequence_batching") and not config.sequence_batching.iterative_sequence


def schedule(config: Message, project: Project) -> Iterator[str]:
    yield from _set_serving(config, project)
    yield from _set_batch_size(config, project)
    yield from _mend_priorities(config.dynamic_batching)
    yield from _place_instances(config, project)


def note_joining(config: Message, old: OldModel) -> Iterator[str]:
    """A Python model gets each request on its own, as a pipeline does. Other backends may not."""
    is_batched = config.max_batch_size > 1 and config.HasField("dynamic_batching")
    has_asked = config.batch_input or config.batch_output or "join_requests" in config.parameters
    if is_batched and old.backend != "python" and not has_asked:
        yield (
            "each request of a batch gets a call of its own: if the old backend ran a batch as one "
            "tensor, set the parameter join_requests to true"
        )


def _on_gpu(group: Message) -> bool:
    return bool(group.kind == _Group.KIND_GPU or (group.kind == _Group.KIND_AUTO and group.gpus))


def _set_serving(config: Message, project: Project) -> Iterator[str]:
    if config.model_transaction_policy.decoupled != project.streams:
        config.model_transaction_policy.decoupled = project.streams
    if project.sequences and not keeps_state(config):
        if scheduler := config.WhichOneof("scheduling_choice"):
            config.ClearField(scheduler)
            yield f"removed {scheduler}: sequences with state take its place"
        config.sequence_batching.max_sequence_idle_microseconds = SEQUENCE_IDLE_MICROSECONDS
    elif keeps_state(config) and not project.sequences:
        config.ClearField("sequence_batching")
        yield "removed sequence_batching: the serving answer has no sequences"


def _set_batch_size(config: Message, project: Project) -> Iterator[str]:
    was_batched = config.max_batch_size > 0
    config.max_batch_size = project.max_batch_size
    if project.batched and not was_batched and config.WhichOneof("scheduling_choice") is None:
        config.dynamic_batching.SetInParent()
    if not project.batched:
        for entry in (*config.input, *config.output):
            if entry.HasField("reshape") and not entry.reshape.shape:
                # Triton refuses an empty reshape with no batch dim; the scalar is then dims: [1].
                entry.ClearField("reshape")
                entry.dims[:] = [1]
    for batcher in (config.dynamic_batching, config.sequence_batching.oldest):
        sizes = list(batcher.preferred_batch_size)
        if unfit := [size for size in sizes if not 1 <= size <= project.max_batch_size]:
            batcher.preferred_batch_size[:] = [size for size in sizes if size not in unfit]
            yield f"removed preferred_batch_size {unfit}: max_batch_size is {config.max_batch_size}"


def _mend_priorities(batcher: Message) -> Iterator[str]:
    """Old servers took these settings, and current ones refuse to load them."""
    levels = batcher.priority_levels
    if levels and not 1 <= batcher.default_priority_level <= levels:
        batcher.default_priority_level = levels
        yield f"default_priority_level is now {levels}: Triton needs one of the priority_levels"
    for level in sorted(batcher.priority_queue_policy):
        if levels and not 1 <= level <= levels:
            del batcher.priority_queue_policy[level]
            yield f"removed priority_queue_policy {level}: it is not one of the priority_levels"
    delays = any(
        policy.default_timeout_microseconds and policy.timeout_action == policy.DELAY
        for policy in (batcher.default_queue_policy, *batcher.priority_queue_policy.values())
    )
    if batcher.preserve_ordering and (levels > 1 or delays):
        batcher.preserve_ordering = False
        yield "removed preserve_ordering: Triton refuses it beside priorities or a DELAY policy"


def _place_instances(config: Message, project: Project) -> Iterator[str]:
    groups = config.instance_group
    kind = _Group.KIND_GPU if project.cuda else _Group.KIND_CPU
    if not groups:
        groups.add(kind=kind)
    for group in groups:
        # KIND_MODEL leaves the place to the pipeline, which suits any with host tensors.
        if group.kind != kind and (project.cuda or group.kind != _Group.KIND_MODEL):
            if group.kind != _Group.KIND_AUTO:
                reason = "the stub has device tensors" if project.cuda else "the device is cpu"
                yield f"an instance_group is now {_Group.Kind.Name(kind)}: {reason}"
            group.kind = kind
        if group.gpus and not project.cuda:
            yield f"removed gpus {list(group.gpus)} of an instance_group: the device is cpu"
            group.ClearField("gpus")
    if all(group.passive for group in groups):
        groups[0].passive = False
        yield "removed passive of an instance_group: no instance would get requests"
