"""Live samples: drivers give integer readings, and this package turns them into counts.

A driver is a module with a class `Sensor`; docs/sensors.md describes it.
"""

from .live import LiveSource


def open_source(config: dict) -> LiveSource:
    hop = config.get("hop", config["rate_hz"])  # `notwho record` has no windows
    return LiveSource(config["channels"], config["rate_hz"], config["board"], hop)
