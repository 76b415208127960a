"""The `dev` command and the pytest fixtures. Imports nothing: hooks run before any install.

For your own code there are `client`, `server`, `perf_analyzer`, `errors`, `fixtures` and `cli`.
Their submodules, and all else here, are private and may move in any update.
"""

__version__ = "0.3.0"
