"""The project file, and each of its sections."""
