"""Calls a server's models, and compares their answers."""

from .client import PROTOCOLS, Client, Parameter, Response

__all__ = ["PROTOCOLS", "Client", "Parameter", "Response"]
