import subprocess

import pytest

from devtools.server import wheels


def shared_library(folder, name, source, *flags):
    folder.mkdir(exist_ok=True)
    command = ["cc", "-shared", "-fPIC", "-o", name, f"-Wl,-soname,{name}", "-xc", "-", "-xnone"]
    subprocess.run([*command, *flags], cwd=folder, input=source.encode(), check=True)
    return folder / name


@pytest.fixture
def doctor(dev):
    def run(library, status):
        arguments = "--server", wheels.install(), "--library", library
        return dev("doctor", *arguments, status=status).stdout

    return run


def test_a_dependency_is_sought_as_the_loader_would(doctor, tmp_path):
    helper = shared_library(tmp_path, "libhelper.so", "void help(void) {}")
    source = "void help(void); void run(void) { help(); }"
    library = shared_library(tmp_path, "libours.so", source, helper, "-Wl,-rpath,$ORIGIN")
    assert "FAIL" not in doctor(library, status=0)
    helper.unlink()
    assert "needs libhelper.so, which is not found" in doctor(library, status=1)


@pytest.mark.parametrize(
    ("soname", "version"), [("libstdc++.so.6", "GLIBCXX_3.4.99"), ("libm.so.6", "GLIBC_2.99")]
)
def test_a_library_from_a_newer_system(doctor, soname, version, tmp_path):
    (tmp_path / "versions").write_text(f"{version} {{ global: novel; }};")
    script = f"-Wl,--version-script={tmp_path / 'versions'}"
    newer = shared_library(tmp_path / "new", soname, "void novel(void) {}", script)
    source = "void novel(void); void run(void) { novel(); }"
    # Its own search path finds the newer one, but the server has loaded the system's by then.
    library = shared_library(tmp_path, "libours.so", source, newer, "-Wl,-rpath,$ORIGIN/new")
    output = doctor(library, status=1)
    assert f"it needs {version}, but the server's" in output
    assert f"stops at {version.removesuffix('99')}" in output


def test_another_architecture_and_another_kind_of_file(doctor, tmp_path):
    library = shared_library(tmp_path, "libours.so", "")
    data = bytearray(library.read_bytes())
    data[18] = 243  # e_machine
    library.write_bytes(data)
    assert "built for RISC-V" in doctor(library, status=1)
    library.write_text("a Git LFS pointer")
    assert "not an ELF" in doctor(library, status=1)
