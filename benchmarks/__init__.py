"""The benchmarks that docs/benchmark.md reports. Run `python -m benchmarks`."""
