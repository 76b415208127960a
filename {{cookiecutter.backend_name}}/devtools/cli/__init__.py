"""The `dev` command, with a module for each of its commands."""

from .group import main

__all__ = ["main"]
