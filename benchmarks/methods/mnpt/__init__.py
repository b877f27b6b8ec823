"""The parts of benchmarks/mnpt.py."""
