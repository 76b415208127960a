"""Our parsers keep the properties of properties.cc, and agree with Python and NumPy."""

import io
import json
import os
import re
import subprocess
import warnings

import numpy as np
import pytest

from tests.runtime import building
from tests.runtime.fuzz.corpus import ACCEPTED, REFUSED, TOKENS

pytestmark = pytest.mark.parametrize("parser", ACCEPTED)


def run(program, parser, folder, *arguments):
    command = [building.built(program), *arguments]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PARSER": parser}, capture_output=True, check=False
    )
    return done.returncode, done.stderr.decode(errors="replace")


def write_all(folder, inputs):
    folder.mkdir()
    paths = [folder / str(number) for number in range(len(inputs))]
    for path, data in zip(paths, inputs, strict=True):
        path.write_bytes(data)
    return paths


def rewritten(parser, inputs, folder):
    """What we make of each input; None where we refuse it."""
    paths = write_all(folder / "inputs", inputs)
    status, log = run("replay_parsers", parser, folder, *paths)
    assert status == 0, log
    outputs = [path.with_suffix(".out") for path in paths]
    return [path.read_bytes() if path.exists() else None for path in outputs]


def array_meaning(data):
    array = np.atleast_1d(np.load(io.BytesIO(data)))
    if array.dtype.kind in "SU":
        items = array.ravel().tolist()
        encoded = [i.encode(errors="surrogatepass") if isinstance(i, str) else i for i in items]
        return array.shape, encoded
    native = array.astype(array.dtype.newbyteorder("<"))
    return array.shape, native.dtype.str, native.tobytes()


def json_meaning(data):
    """A lone surrogate stands for a byte, and some of those add up to a character."""
    text = json.dumps(json.loads(data.decode()), ensure_ascii=False)
    return [json.loads(text.encode(errors="surrogateescape").decode(errors="surrogateescape"))]


def meaning(parser, data):
    """What another implementation reads there; None where it refuses."""
    read = {"json": json_meaning, "npy": array_meaning, "bytes": bytes, "protocol": bytes}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return read[parser](data)
    except Exception:
        return None


def disagreements(parser, inputs, outputs):
    return [
        given
        for given, output in zip(inputs, outputs, strict=True)
        # NumPy knows nothing of a .lengths file.
        if output is not None and given.count(b"\x93NUMPY") < 2
        if meaning(parser, given) not in (None, meaning(parser, output))
    ]


def test_valid_inputs_keep_their_meaning(parser, tmp_path):
    inputs = ACCEPTED[parser]
    outputs = rewritten(parser, inputs, tmp_path)
    assert [given for given, output in zip(inputs, outputs, strict=True) if not output] == []
    assert all(meaning(parser, output) is not None for output in outputs)
    assert disagreements(parser, inputs, outputs) == []


def test_invalid_inputs_are_refused(parser, tmp_path):
    inputs = REFUSED[parser]
    outputs = rewritten(parser, inputs, tmp_path)
    assert [given for given, output in zip(inputs, outputs, strict=True) if output] == []


@pytest.mark.slow
@pytest.mark.skipif(building.SANITIZER != "fuzzer", reason="needs `nox -s fuzz`")
def test_fuzzing_finds_nothing(parser, tmp_path):
    write_all(tmp_path / "corpus", ACCEPTED[parser] + REFUSED[parser])
    quoted = ("".join(f"\\x{byte:02x}" for byte in token.encode()) for token in TOKENS[parser])
    (tmp_path / "tokens").write_text("".join(f'"{token}"\n' for token in quoted))
    seconds = os.environ.get("FUZZ_SECONDS", "60")
    limits = [f"-max_total_time={seconds}", "-max_len=1024", "-timeout=10", "-malloc_limit_mb=64"]
    limits.append("-close_fd_mask=2")  # a worker's log lines
    status, log = run("fuzz_parsers", parser, tmp_path, "corpus", "-dict=tokens", *limits)
    found = [path.read_bytes() for path in tmp_path.glob("*-*")]
    assert status == 0, f"{log[-3000:]}\nadd to corpus.py: {found}"

    inputs = [path.read_bytes() for path in sorted((tmp_path / "corpus").iterdir())]
    print(re.findall(r"^Done .*", log, re.MULTILINE)[-1], f"and kept {len(inputs)} inputs")
    assert disagreements(parser, inputs, rewritten(parser, inputs, tmp_path)) == []
