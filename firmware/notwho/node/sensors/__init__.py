"""Live samples: drivers give integer readings, and this package turns them into counts.

A driver is a module with a class `Sensor`; docs/sensors.md describes it.
"""

from .table import has_only_a_fifo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .guarded import Guarded


def open_source(config: dict) -> "Guarded":
    channels, rate_hz, board = config["channels"], config["rate_hz"], config["board"]
    if has_only_a_fifo(channels):
        from .batched import Batched

        return Batched(channels, rate_hz, board, config.get("hop", rate_hz))  # `record` has none
    from .polled import Polled

    return Polled(channels, rate_hz, board)
