"""Benchmarks of sparho: see docs/benchmarking.md."""
