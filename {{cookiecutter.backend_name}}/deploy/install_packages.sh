#!/bin/sh
# Installs the system packages that the backend needs, on Ubuntu or Debian.
# The Dockerfile, the Apptainer definition, the dev container and CI all call
# this as root, so a new library is added here once.
set -eu

to_run="curl"             # such as libfastjet0v5; health probes call curl
to_build="cmake g++ make" # such as libfastjet-dev

case "${1-}" in
run) wanted="$to_run" ;;
build) wanted="$to_run $to_build" ;;
*)
  echo "usage: $0 run|build [PACKAGE...]" >&2
  exit 2
  ;;
esac
purpose=$1
shift

# Its addr2line gives the functions and lines in a crash's report.
wanted="$wanted binutils"

# Only what is missing, so that NVIDIA's image keeps the versions it came with.
missing=""
# shellcheck disable=SC2086 # a list of words
for package in $wanted "$@"; do
  status=$(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) || true
  [ "$status" = installed ] || missing="$missing $package"
done

if [ -n "$missing" ]; then
  # The package lists are large, and an image should not keep them.
  lists=$(mktemp -d)
  trap 'rm -rf "$lists"' EXIT
  chmod a+rx "$lists"
  export DEBIAN_FRONTEND=noninteractive
  apt-get -o Dir::State::Lists="$lists" update
  # shellcheck disable=SC2086 # a list of words
  apt-get -o Dir::State::Lists="$lists" install --yes --no-install-recommends $missing
fi

# Triton images on Ubuntu 20.04 have a CMake that is too old, but they have pip.
if [ "$purpose" = build ]; then
  version=$(cmake --version | sed -n 's/^cmake version //p')
  if dpkg --compare-versions "$version" lt 3.22; then
    python3 -m pip install --no-cache-dir 'cmake>=3.22,<4'
  fi
fi
