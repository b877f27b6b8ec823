"""The field filter's part of benchmarks/primal.py."""
