"""The fusion centre: opens frames, assembles windows, detects, stores and publishes."""
