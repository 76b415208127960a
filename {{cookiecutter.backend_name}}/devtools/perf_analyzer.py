"""One measurement of a served model, for scripts."""

from .bench.perf_analyzer import Load, Measurement, install, measure

__all__ = ["Load", "Measurement", "install", "measure"]
