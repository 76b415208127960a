"""In a pipeline's methods, a member of its base class hides the user's global of that name.

So a new member, even a private one, breaks pipelines that were written against a release. Put new
calls on `request()` or `context()`, and helpers in `detail`.
"""

import pytest
from pygments.lexers import CppLexer
from pygments.token import Name

from tests.runtime.building import RUNTIME, compiler_errors

HEADERS = ["pipeline_class.h", "short_forms.h"]
IN_EVERY_BASE = {
    *("PipelineBase", "PipelineInputs", "PipelineOutputs", "kParallelLoading"),
    *("initializePipeline", "runPipeline", "finalizePipeline", "context", "request"),
    *("invoke", "invokeBatch", "engine_"),
    "initializeThread",  # the one name that release 1 did not have
}
TAKEN = {
    "tp::Pipeline<int, int>": {*IN_EVERY_BASE, "Pipeline", "Calls", "runBatch", "send", "calls_"},
    "tp::BaseCustomBackend": {*IN_EVERY_BASE, "BaseCustomBackend"},
}


def names_in_the_headers():
    text = "".join((RUNTIME / "include/triton_pipeline" / name).read_text() for name in HEADERS)
    return {
        word for kind, word in CppLexer().get_tokens(text) if kind in Name and word.isidentifier()
    }


@pytest.mark.parametrize("base", TAKEN)
def test_a_pipeline_sees_the_users_globals(base):
    names = names_in_the_headers()
    assert names > TAKEN[base]
    free = sorted(names - TAKEN[base] - {"true", "false", "nullptr"})
    declared = "".join(f"int {name};\n" for name in free)
    used = "".join(f"{name} = 1;\n" for name in free)
    pipeline = f"struct Mine : {base} {{ void work() {{ {used} }} }};"
    assert compiler_errors(f"namespace mine {{ {declared} {pipeline} }}") == ""


def test_a_function_named_initialize_thread_is_not_silently_replaced():
    source = """
    void initializeThread();
    struct Mine : tp::Pipeline<int, int> { void work() { %sinitializeThread(); } };
    """
    assert "private" in compiler_errors(source % "")
    assert compiler_errors(source % "::") == ""
