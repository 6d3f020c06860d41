"""The papers' experiments, repeated. `python -m benchmarks.papers` writes docs/experiments.md."""
