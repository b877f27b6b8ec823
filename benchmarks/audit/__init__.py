"""The parts of benchmarks/modes.py."""
