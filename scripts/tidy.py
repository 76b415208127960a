"""Runs clang-tidy on the files given, but skips those whose headers this machine lacks."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

TEMPLATE = Path(__file__).resolve().parents[1] / "{{cookiecutter.backend_name}}"
TESTS = TEMPLATE.with_name("tests")
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))

NO_UTILITIES = "TRITON_UTILS_PREFIX names no copy of NVIDIA's headers"
NO_TOOLKIT = f"the CUDA toolkit is not installed in {TOOLKIT}; CUDA_HOME names another place"
NO_GRPC = "gRPC for C++ (libgrpc++-dev, protobuf-compiler-grpc) is not installed"
# Folders whose files each define the same functions.
SEAMS = {"cuda", "launchers", "movers"}
# By how a header's name starts. Any other header that is not found is a mistake.
OPTIONAL_HEADERS = {
    "fastjet/": "FastJet (libfastjet-dev) is not installed",
    "onnxruntime_": "onnxruntime-cpp is not installed; ONNXRUNTIME_PREFIX names where it is",
    "turbojpeg": "TurboJPEG (libturbojpeg0-dev) is not installed",
    "grpcpp/": NO_GRPC,
    "protocol.pb.h": NO_GRPC,
    "other.pb.h": NO_GRPC,
    "nvtx3/": f"NVTX is not installed in {TOOLKIT}",
}


@dataclass(frozen=True)
class Outcome:
    objections: str = ""
    skipped_because: str = ""


def units_of(files: Sequence[Path]) -> list[list[Path]]:
    """Most of the time goes to the standard headers, so a folder of the runtime is one unit."""
    units = defaultdict(list)
    for path in files:
        in_runtime = path.resolve().is_relative_to(TEMPLATE / "runtime")
        units[path.parent if in_runtime and path.parent.name not in SEAMS else path].append(path)
    return sorted(units.values(), key=len, reverse=True)


def check(unit: Sequence[Path], scratch: Path) -> Outcome:
    path = source = unit[0]
    if isinstance(flags := flags_for(path), str):
        return Outcome(skipped_because=flags)
    program = ["clang-tidy", "--quiet", f"--config-file={TEMPLATE / '.clang-tidy'}"]
    if len(unit) > 1:
        path = path.parent
        # Only under such a name does the analyzer look into the sources that a file includes.
        source = Path(tempfile.mkdtemp(dir=scratch), "UnifiedSource.cc")
        source.write_text("".join(f'#include "{each.resolve()}"  // NOLINT\n' for each in unit))
    command = [*program, str(source), "--", *flags, f"-idirafter{scratch}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        print(f"clang-tidy {path}", flush=True)
        return Outcome()
    for start, reason in OPTIONAL_HEADERS.items():
        if re.search(f"error: '{start}[^']*' file not found", done.stdout):
            return Outcome(skipped_because=reason)
    return Outcome(f"{done.stdout}{done.stderr}clang-tidy objects to {path}")


def flags_for(path: Path) -> list[str] | str:
    """How to parse a file, or why it cannot be parsed on this machine."""
    runtime = TEMPLATE / "runtime"
    flags = ["-std=c++17", f"-I{runtime / 'include'}", f"-I{runtime / 'src'}"]
    if "<triton/" in path.read_text(encoding="utf-8"):
        if not (prefix := os.environ.get("TRITON_UTILS_PREFIX")):
            return NO_UTILITIES
        # They include RapidJSON, one of whose unused templates Clang refuses.
        flags += ["-DTP_NVIDIA_HEADERS", f"-isystem{prefix}/include", "-fdelayed-template-parsing"]
    if onnx := os.environ.get("ONNXRUNTIME_PREFIX"):
        flags.append(f"-isystem{onnx}/include/onnxruntime/core/session")
    if "cuda" in str(path) and "double" not in path.parts:
        if not (TOOLKIT / "include/cuda_runtime_api.h").exists():
            return NO_TOOLKIT
        flags.append(f"-isystem{TOOLKIT}/include")
        if path.suffix == ".cu":
            flags += [f"--cuda-path={TOOLKIT}", "--cuda-host-only", "-nocudalib", "-w"]
    # At its default depth, the analyzer alone would use up half of CI's time.
    return [*flags, "-Xclang", "-analyzer-config", "-Xclang", "mode=shallow,max-nodes=10000"]


def write_generated_headers(scratch: Path) -> None:
    """What the builds of the client, its tests and its example would write."""
    if shutil.which("protoc"):
        for proto in [*TEMPLATE.glob("runtime/src/**/*.proto"), *TESTS.glob("**/*.proto")]:
            command = ["protoc", f"--cpp_out={scratch}", proto.name]
            subprocess.run(command, cwd=proto.parent, check=True)
    sources = TEMPLATE / "runtime/src"
    unit = scratch / "writer.cc"
    parts = [*sources.glob("client/header/*.cc"), *sources.glob("core/*.cc")]
    unit.write_text("".join(f'#include "{path}"\n' for path in parts))
    writer = scratch / "writer"
    includes = f"-I{sources}", f"-I{TEMPLATE / 'runtime/include'}"
    subprocess.run(["c++", "-std=c++17", "-pthread", *includes, unit, "-o", writer], check=True)
    descriptions = {path.stem: path for path in TESTS.glob("client/models/*.json")}
    descriptions["frozen"] = TESTS / "frozen/release_3/stored/client/models.json"
    for name, description in descriptions.items():
        (folder := scratch / name).mkdir()
        subprocess.run([writer, name, description, folder / "client.h"], check=True)


def main(files: Sequence[Path]) -> int:
    cores = len(os.sched_getaffinity(0))
    failed = False
    skipped: dict[str, list[str]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(cores) as pool:
        # Clang includes this in every .cu file, though a toolkit need not have cuRAND.
        Path(folder, "curand_mtgp32_kernel.h").touch()
        if any("client" in path.parts for path in files):
            write_generated_headers(Path(folder))
        units = units_of(files)
        outcomes = pool.map(lambda unit: check(unit, Path(folder)), units)
        for unit, outcome in zip(units, outcomes, strict=True):
            if outcome.objections:
                print(outcome.objections, flush=True)
                failed = True
            elif outcome.skipped_because:
                skipped[outcome.skipped_because].extend(path.name for path in unit)
    for reason, names in skipped.items():
        print(f"skipped {len(names)} ({', '.join(names)}): {reason}")
        if os.environ.get("EXTRAS_INSTALLED") and reason != NO_UTILITIES:
            print("error: EXTRAS_INSTALLED is set, so those may not be skipped")
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main([Path(name) for name in sys.argv[1:]]))
