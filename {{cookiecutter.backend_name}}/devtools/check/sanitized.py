"""Builds `run_pipeline` with ASan and UBSan, where the preset `sanitizers` does."""

from dataclasses import replace

from ..cmake import building
from ..cmake.build_tree import Backend, BuildTree
from ..errors import DevError, say
from ..project import Project
from .findings import NotRunError

FLAGS = (
    "-Wall -Wextra -Wpedantic -fsanitize=address,undefined -fno-sanitize-recover=all "
    "-fno-omit-frame-pointer"
)
"""The preset's. A larger project that adds ours has no such preset."""


def project_for(project: Project, backend: Backend, builds: bool) -> Project:
    """A new tree gets the settings of the project's own, such as where its libraries are."""
    own = BuildTree(project.build_dir)
    if _is_sanitized(own):
        return project
    sanitized = replace(project, build_dir=project.build_dir / "sanitizers")
    tree = BuildTree(sanitized.build_dir)
    if tree.is_configured and not _is_sanitized(tree):
        raise NotRunError(f"{tree.path} is not built with sanitizers; delete that folder")
    if not builds:
        if not any(each.program.exists() for each in sanitized.backends()):
            raise NotRunError(f"nothing is built in {tree.path}; run once without --no-build")
        return sanitized
    try:
        if not tree.is_configured:
            say(f"  building with sanitizers in {tree.path}, which is slow only the first time")
            flags = f"{own.cache.get('CMAKE_CXX_FLAGS', '')} {FLAGS}".strip()
            changes = {"CMAKE_BUILD_TYPE": "Debug", "CMAKE_CXX_FLAGS": flags}
            building.configure_like(own, project.root, tree.path, changes)
        sanitized.build(backend.targets[-1:])  # its run_pipeline
    except DevError as error:
        raise NotRunError(f"with sanitizers, {error}") from None
    return sanitized


def _is_sanitized(tree: BuildTree) -> bool:
    return "-fsanitize=address" in tree.cache.get("CMAKE_CXX_FLAGS", "")
