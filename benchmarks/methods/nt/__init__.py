"""The parts of benchmarks/nt.py."""
