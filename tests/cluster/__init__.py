"""Run with `python -m benchmarks.loopback python -m pytest tests/cluster`."""
