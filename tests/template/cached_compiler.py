"""A compiler launcher: ccache, and two things that let the tests' many projects share more work.

CMake names the runtime's sources by absolute paths, from a build folder that may be anywhere, so
ccache would take each layout for new code. A unit of the runtime is therefore compiled from inside
the runtime, with the project's own flags, and no path is left to tell one project from another.
With the usual flags it always gets the strict ones too, so builds that ask for those can share it.

A project's own small files spend half their time on the runtime's header, which is precompiled. The
build then does not know that they depend on it: a test that edits that header must do without this.
"""

import contextlib
import fcntl
import functools
import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path

LAUNCHER = f"{sys.executable};-S;{__file__}"
ROOT = Path(__file__).parents[2]
SHARED = ROOT / "build/cached_compiler"
HEADERS = ROOT / "{{cookiecutter.backend_name}}/runtime/include"
TAKE_A_FILE = "-o", "-MF"
# Precompiling takes as long as four files save, which other flags are too rare to repay.
USUAL_FLAGS = {"-O3", "-DNDEBUG", "-g1", "-fPIC", "-fPIE"}
USUAL_IN_A_UNIT = "-O0", "-O1", "-D", "-fPIC", "-fvisibility"
STRICT = ["-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]


@contextlib.contextmanager
def folder_for(*key):
    """Whoever wants the same one waits for the result, rather than compile it too."""
    folder = SHARED / hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


def portable(command, runtime):
    """The same command, for `runtime`/src as the working folder."""
    overridden = [index for index, word in enumerate(command) if word.startswith("-O")][:-1]
    return [
        str(Path(word).absolute())
        if command[index - 1] in TAKE_A_FILE
        else word.replace(f"-I{runtime}/", "-I../")
        for index, word in enumerate(command)
        if index not in overridden
    ]


def flags_in(command):
    return [word for word in command if re.match("-[^IMoc]", word)]


def strict_if_usual(command, runtime):
    plain = [word for word in command if word not in STRICT]
    usual = all(flag.startswith(USUAL_IN_A_UNIT) for flag in flags_in(plain))
    return [*plain, *STRICT] if usual and is_ours(Path(runtime, "include")) else command


def restore_paths(rule, runtime):
    """Make and Ninja would look for these dependencies in the build folder."""
    escaped = re.sub(r"[ #]", r"\\\g<0>", runtime).replace("$", "$$")
    rule.write_text(re.sub(r"(?<= )\.\./", lambda _: f"{escaped}/", rule.read_text()))


def compile_unit(command, source):
    included = re.findall(r'^#include "(.*)/src/(.*)"', source.read_text(), re.MULTILINE)
    runtime = included[0][0]
    text = "".join(f"#include <{name}>\n" for _, name in included)
    compiling = strict_if_usual(portable(command, runtime), runtime)
    with folder_for(text) as folder:
        # Every project's build depends on this file, so a new date would put them all out of date.
        if not (folder / "unit.cc").exists():
            (folder / "unit.cc").write_text(text)
        status = subprocess.call(
            ["ccache", *compiling, folder / "unit.cc"],
            cwd=f"{runtime}/src",
            env=os.environ | {"CCACHE_BASEDIR": ""},
        )
    if status == 0 and "-MF" in command:
        restore_paths(Path(command[command.index("-MF") + 1]), runtime)
    return status


@functools.cache
def contents(include):
    return {path.name: path.read_bytes() for path in sorted(include.glob("triton_pipeline/*"))}


def is_ours(include):
    """And not an earlier release's."""
    return contents(include) == contents(HEADERS)


def precompiled(command, source):
    """Flags with which GCC finds a precompiled copy of the header that `source` starts with."""
    first = re.search(rb"^#.*", source.read_bytes(), re.MULTILINE)
    header = first and re.match(rb"#include <(triton_pipeline/(pipeline|runner)\.h)>", first[0])
    flags = flags_in(command)
    if not header or not USUAL_FLAGS.issuperset(flags):
        return []
    if not any(is_ours(Path(word[2:])) for word in command if word.startswith("-I")):
        return []
    name, ours = header[1].decode(), contents(HEADERS)
    with folder_for(command[0], flags, name) as folder:
        made_from = folder / "headers"
        if not made_from.exists() or made_from.read_text() != ascii(ours):
            made_from.unlink(missing_ok=True)
            (folder / name).parent.mkdir(exist_ok=True)
            arguments = ["-w", "-xc++-header", HEADERS / name, "-o", folder / f"{name}.gch"]
            subprocess.run([command[0], *flags, f"-I{HEADERS}", *arguments], check=True)
            made_from.write_text(ascii(ours))
    return [f"-I{folder}"]


if __name__ == "__main__":
    *command, source = sys.argv[1:]
    if re.search(r"/triton_pipeline_\w+\.dir/Unity/", source):
        sys.exit(compile_unit(command, Path(source)))
    compiler, *arguments = sys.argv[1:]
    os.execvp("ccache", ["ccache", compiler, *precompiled(command, Path(source)), *arguments])
