"""Throughput and latency, as perf_analyzer measures them."""
