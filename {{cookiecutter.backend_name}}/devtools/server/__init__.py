"""Finds, installs and runs a real Triton server."""

from .server import Server, ServerError

__all__ = ["Server", "ServerError"]
