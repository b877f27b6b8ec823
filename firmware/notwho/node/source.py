"""What a source of samples answers when it is polled.

A source has `sample`, an `array('h')` with a count for each channel, and `poll(now_ms)`, which
neither blocks nor allocates. The runtime polls until it hears NOTHING or FAULT.
"""

NOTHING = 0  # no sample is due
SAMPLE = 1  # `sample` holds the next one
GAP = 2  # samples were lost, or another recording begins: the window starts afresh
FAULT = 3  # the sensor is unplugged or stuck; it counts as faulty until the next SAMPLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from typing import Protocol

    class Source(Protocol):
        sample: array

        def poll(self, now_ms: int) -> int: ...
