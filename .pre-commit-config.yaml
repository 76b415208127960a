# `uvx pre-commit install` runs these at every commit.
# The template's files with Jinja are left out: the tests check them once rendered.
exclude: '^\{\{cookiecutter\.backend_name\}\}/(?!runtime/|devtools/)'
repos:
  - repo: https://github.com/pre-commit/pre-commit-hooks
    rev: v6.0.0
    hooks:
      - id: check-added-large-files
      - id: check-case-conflict
      - id: check-json
      - id: check-merge-conflict
      - id: check-toml
      - id: check-yaml
      - id: end-of-file-fixer
      - id: mixed-line-ending
      - id: trailing-whitespace
  - repo: https://github.com/astral-sh/ruff-pre-commit
    rev: v0.17.8
    hooks:
      - id: ruff-check
        args: [--fix]
      - id: ruff-format
  - repo: https://github.com/pre-commit/mirrors-clang-format
    rev: v23.1.5
    hooks:
      - id: clang-format
        types_or: [c++, c, cuda]
        args: ["--style=file:{{cookiecutter.backend_name}}/.clang-format"]
  - repo: https://github.com/codespell-project/codespell
    rev: v2.4.3
    hooks:
      - id: codespell
        args:
          - '--ignore-regex=\b[a-z]+[A-Z]\w*' # camelCase names are not words
          - --ignore-words-list=statics
        exclude: ^uv\.lock$
