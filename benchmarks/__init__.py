"""Our backend against hand-written ones and the Python backend. Run it with `nox -s bench`."""
