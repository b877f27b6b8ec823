"""The parts of the methods' benchmarks."""
