"""The `dev` command and the pytest fixtures. Imports nothing: hooks run before any install."""
