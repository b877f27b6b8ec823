"""The kernels as machine code. None calls anything, so that tests can run each alone."""
