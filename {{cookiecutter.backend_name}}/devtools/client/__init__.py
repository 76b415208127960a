"""Calls a server's models, and compares their answers."""

from .client import PROTOCOLS, Client, Parameter, Response
from .tls import Tls

__all__ = ["PROTOCOLS", "Client", "Parameter", "Response", "Tls"]
