"""The event network's parts of benchmarks/primal.py."""
