{% set project = cookiecutter | project -%}
name: Build and test

on:
  push:
    branches: [main, master]
  pull_request:

permissions:
  contents: read
{% raw %}
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        preset: [release, debug, sanitizers]
    env:
      PRESET: ${{ matrix.preset }}
{%- endraw %}
{%- if project.cuda %}
    # GitHub's standard runners have no GPU, so this compiles everything and
    # the tests that need one are skipped. To run them, name a runner that has a
    # GPU and give the container `options: --gpus all`.
    runs-on: ubuntu-24.04
    container:
      image: nvidia/cuda:13.0.0-devel-ubuntu24.04
{%- else %}
    runs-on: ubuntu-24.04
{%- endif %}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Install packages
        run: {% if not project.cuda %}sudo {% endif %}sh deploy/install_packages.sh build
      - name: Configure
{%- if cookiecutter.backend_utils == "nvidia" %}
        # Drop the option on a runner that has NVIDIA's utilities installed.
        run: cmake --preset "$PRESET" -DTRITON_BACKEND_UTILS=OFF
{%- else %}
        run: cmake --preset "$PRESET"
{%- endif %}
      - name: Build
        run: cmake --build --preset "$PRESET" --parallel "$(nproc)"
      - name: Test the pipeline
        run: ctest --preset "$PRESET"
      - uses: astral-sh/setup-uv@v10.0.1
        if: matrix.preset == 'release'
      - name: Test in a real server
        if: matrix.preset == 'release'
        run: uv run pytest
      - name: Check the pipeline against itself
        if: matrix.preset == 'release'
        # Every model, on random events. Once one refuses those, name it and a data set.
        run: uv run dev check
