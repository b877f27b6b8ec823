"""The kernels for a port without viper. They say what each one does."""
