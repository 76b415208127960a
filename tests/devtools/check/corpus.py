"""The models that are made of corpus.cc, by the check that each is for."""

from dataclasses import dataclass
from pathlib import Path

from tests.template.support import render

SOURCE = Path(__file__).with_name("corpus.cc").read_text(encoding="utf-8")


def parameter(key, value):
    return f'parameters {{ key: "{key}" value {{ string_value: "{value}" }} }}\n'


TWO = "instance_group { kind: KIND_CPU count: 2 }"
BATCHED = "max_batch_size: 8 dynamic_batching {}\n"
JOINED = BATCHED + parameter("join_requests", "true")
RAGGED = """
input { name: "X" data_type: TYPE_FP32 dims: -1 allow_ragged_batch: true }
output { name: "Y" data_type: TYPE_FP32 dims: -1 }
batch_input { kind: BATCH_ACCUMULATED_ELEMENT_COUNT_WITH_ZERO target_name: "OFFSETS"
              data_type: TYPE_INT32 source_input: "X" }
batch_output { target_name: "Y" source_input: "X" }
"""
STREAM = "model_transaction_policy { decoupled: true }"
SEQUENCE = "sequence_batching { oldest { max_candidate_sequences: 8 } }"
TENSORS = """
input { name: "X" data_type: TYPE_INT64 dims: [-1, 2] }
output { name: "Y" data_type: TYPE_INT64 dims: [-1, 2] }
"""


@dataclass(frozen=True)
class Model:
    pipeline: str
    config: str = ""
    said: str = ""
    """Of its finding."""
    line: str = ""
    """The word after HERE on the line that the finding names."""
    alias: str = ""

    @property
    def name(self):
        return self.alias or self.pipeline

    @property
    def place(self):
        number = SOURCE[: SOURCE.index(f"// HERE {self.line}\n")].count("\n") + 1
        return f"src/pipeline.cc:{number}"


BUGGY = {
    "repeats": [
        Model("unseeded", said="in another new process"),
        Model("KeptGenerator", said="when it is sent again"),
        Model("NarrowStamp", said="when it is sent up to"),
    ],
    "order": [
        Model("StaleTail", said="after event"),
        Model("scaleOfTheFirst", said="after event"),
        Model("KeyedBySize", said="after event"),
        Model("DirtyAfterARefusal", said="with NaN"),
        Model("TotalInAMember", SEQUENCE, "its steps alternate with"),
        Model("StreamsAnOldValue", STREAM, "after event"),
        Model("Caller", parameter("keeps", "true"), "after event", alias="keepsAnAnswer"),
        Model("sizedByTheFirst", said='earlier, event 0 had "X" [', line="aborts"),
        Model("sizedByTheFirst", parameter("least", 3), "after event", "aborts", "abortsTwoWays"),
    ],
    "instances": [
        Model("staticScratch", TWO, "at once in one process"),
        Model("briefScratch", TWO, "at once in one process"),
        Model("globalGenerator", TWO, "at once in one process"),
        Model("SharedWorkspace", TWO, "at once in one process"),
    ],
    "joining": [
        Model("overTheWholeBatch", JOINED, "in a batch with event"),
        Model("firstRowOnly", JOINED, "in a batch with event"),
        Model("sumsAcrossEvents", BATCHED + RAGGED, "in a batch with event"),
        Model("FailsTheWrongCall", BATCHED, "with NaN"),
        Model("IdOfTheFirst", BATCHED, 'response parameter "id"'),
    ],
    "edges": [
        Model("largestOfNone", said='input "X" [0]', line="empty"),
        Model("dividesByAValue", said='input "X" [1] [-1]', line="divides"),
        Model("wrapsAnAngle", said="gives no answer in 2 s"),
        Model("stopsAtAThousand", said='input "X" [1001]', line="stops"),
        Model("abortsOnNone", said='input "X" [0]', line="aborts"),
    ],
    "memory": [
        Model("readsPastTheEnd", said="heap-buffer-overflow", line="past"),
        Model("keepsAReference", said="heap-use-after-free", line="freed"),
        Model("overflowsASum", said="signed integer overflow", line="overflows"),
        Model("leaks", said="the pipeline leaks", line="leaks"),
        Model("leaksInALibrary", said="the pipeline leaks", line="library"),
        Model("takesOneLength", said="heap-buffer-overflow", line="shorter"),
    ],
    "growth": [
        Model("leaks", said="bytes of heap"),
        Model("KeepsAHistory", said="bytes of heap"),
        Model("leavesAFileOpen", said="1.0 more open files"),
        Model("Cache", said="new events", alias="endlessCache"),
    ],
}
SOUND = {
    "repeats": [Model("Reseeded"), Model("reportsItsTime"), Model("AnyOrderOfTerms")],
    "order": [
        Model("LazyTable"),
        Model("ReusedBuffer"),
        Model("totalInTheState", SEQUENCE),
        Model("Caller"),
    ],
    "instances": [
        Model("lockedScratch", TWO),
        Model("scratchOfTheThread", TWO),
        Model("constantTable", TWO),
    ],
    "joining": [
        Model("roundsByBatch", JOINED),
        Model("refusesABadRow", JOINED),
        Model("EachCallByItself", BATCHED),
        Model("sumsWithinEvents", BATCHED + RAGGED),
    ],
    "edges": [
        Model("refusesTheEdges"),
        Model("allPairs"),
        Model("CountsUntilCancelled", STREAM),
        Model("Engine", TENSORS),
    ],
    "memory": [Model("wrapsUnsigned"), Model("boundedArray"), Model("LosesItsSetUp")],
    "growth": [
        Model("Cache", parameter("entries", 2000)),
        Model("FlushesItsLog"),
        Model("LazyTable"),
    ],
}
# Wrong only under other settings than their own.
ADVISED = {
    "instances": Model("oneGenerator"),
    "joining": Model("overTheWholeBatch", BATCHED, alias="unjoined"),
    "order": Model("TotalInAMember", "sequence_batching {}", alias="oneSlot"),
}


def pairs(table):
    return [(check, model) for check, models in table.items() for model in models]


def generate(folder):
    root = render(folder, isolation="none")
    models = {m.name: m for _, m in [*pairs(BUGGY), *pairs(SOUND), *ADVISED.items()]}
    macros = [
        f"TRITON_PIPELINE{'_FUNCTION' * name[0].islower()}({name})\n"
        for name in dict.fromkeys(model.pipeline for model in models.values())
    ]
    (root / "src/pipeline.cc").write_text(SOURCE + "".join(macros))
    repository = root / "model_repository"
    (repository / "my_backend/config.pbtxt").write_text(_config(Model("ReusedBuffer")))
    for name, model in models.items():
        (repository / name).mkdir()
        (repository / name / "config.pbtxt").write_text(_config(model))
    return root


def _config(model):
    one = "" if "instance_group" in model.config else "instance_group { kind: KIND_CPU }\n"
    return f'backend: "my_backend"\n{model.config}\n{one}{parameter("pipeline", model.pipeline)}'
