# shellcheck shell=bash
# What `demo` and `test` start with: check the machine, then put Cookiecutter, nox and uv in .tools/.
# They get an environment of their own, because many systems' Python refuses `pip install`.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=$root/.tools
cd "$root" || exit

refuse() {
  echo "error: $1; on Debian or Ubuntu: sudo apt install $2" >&2
  exit 1
}

has() { command -v "$1" > /dev/null; }

has cmake || refuse "CMake 3.22 or later is needed" cmake
has make || has ninja || refuse "make or ninja is needed" make
[[ -n ${CXX:-} ]] || has c++ || has clang++ || refuse "a C++17 compiler is needed" g++

install_tools() {
  local packages=(cookiecutter 'nox>=2025.2.9' uv)
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
    refuse "python3 must be Python 3.10 or later" python3
  echo "Installing Cookiecutter, nox and uv in $tools"
  # Debian's Python lacks the part of venv that adds pip, so any other installer will do.
  if python3 -m venv --clear "$tools" &> /dev/null; then
    # uv is several times quicker than pip, and both commands go on to use it anyway.
    "$tools/bin/python" -m pip install -q uv
    "$tools/bin/uv" pip install -q --python "$tools/bin/python" "${packages[@]}"
    return
  fi
  python3 -m venv --clear --without-pip "$tools"
  if has uv; then
    uv pip install -q --python "$tools/bin/python" "${packages[@]}"
  elif python3 -m pip --python "$tools/bin/python" --version &> /dev/null; then
    python3 -m pip --python "$tools/bin/python" install -q "${packages[@]}"
  else
    refuse "python3 cannot make a virtual environment with pip in it" python3-venv
  fi
}

"$tools/bin/python" -c 'import cookiecutter, nox, uv' 2> /dev/null || install_tools
