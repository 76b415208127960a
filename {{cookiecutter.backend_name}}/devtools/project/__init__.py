"""The repository that a command works on, and a server for it."""

from .project import Project

__all__ = ["Project"]
