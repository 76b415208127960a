"""Link a project made by the installed command to its template, so that cruft can update it."""

from __future__ import annotations

import json
import shlex
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from .generation import TEMPLATE
from .scaffold import ANSWER_KEYS

_PROJECT_FOLDER = "{{cookiecutter.backend_name}}"


@dataclass(frozen=True)
class Origin:
    url: str
    commit: str


def find_origin() -> Origin | None:
    """Return the commit that this template came from, where that can be known for certain."""
    if (TEMPLATE / ".git").exists():
        return _checkout_origin(TEMPLATE)
    try:
        # Installers record a git URL or a folder here (PEP 610). A wheel or sdist has no commit.
        record = metadata.distribution("cookiecutter-triton-backend").read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        return None
    direct = json.loads(record or "{}")
    if direct.get("vcs_info", {}).get("vcs") == "git":
        return Origin(direct["url"], direct["vcs_info"]["commit_id"])
    if "dir_info" in direct:
        return _checkout_origin(Path(url2pathname(urlparse(direct["url"]).path)))
    return None


def write_cruft_state(project: Path, answers: Mapping[str, object], origin: Origin) -> None:
    context = {**_public(answers), "_template": origin.url, "_commit": origin.commit}
    state = {
        "template": origin.url,
        "commit": origin.commit,
        "checkout": None,
        "context": {"cookiecutter": context},
        "directory": None,
    }
    (project / ".cruft.json").write_text(json.dumps(state, indent=2) + "\n", encoding="utf-8")


def link_command(answers: Mapping[str, object]) -> str:
    extra = shlex.quote(json.dumps(_public(answers), ensure_ascii=False))
    return f"cruft link TEMPLATE_URL --checkout COMMIT --no-input --extra-context {extra}"


def _public(answers: Mapping[str, object]) -> dict[str, object]:
    return {key: answers[key] for key in ANSWER_KEYS}


def _checkout_origin(checkout: Path) -> Origin | None:
    commit = _git(checkout, "rev-parse", "HEAD")
    is_clean = _git(checkout, "status", "--porcelain", "--", _PROJECT_FOLDER) == ""
    # The checkout may have moved on since it was installed.
    if (
        commit
        and is_clean
        and (checkout / ".git").exists()
        and _files(checkout) == _files(TEMPLATE)
    ):
        return Origin(str(checkout), commit)
    return None


def _files(template: Path) -> dict[Path, bytes]:
    root = template / _PROJECT_FOLDER
    return {
        path.relative_to(root): path.read_bytes()
        for path in root.rglob("*")
        if path.is_file() and not any("cache" in part for part in path.relative_to(root).parts[:-1])
    }


def _git(checkout: Path, *arguments: str) -> str | None:
    try:
        command = ["git", "-C", str(checkout), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
