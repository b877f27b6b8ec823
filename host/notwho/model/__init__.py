"""The model file, and the NumPy twin of the integer arithmetic on a node."""
