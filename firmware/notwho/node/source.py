"""A source of samples. The runtime polls it until it hears NOTHING or FAULT."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array

NOTHING = 0  # no sample is due
SAMPLE = 1  # `sample` holds the next ones
GAP = 2  # samples were lost, or another recording begins: the window starts afresh
FAULT = 3  # the sensor is unplugged or stuck; it counts as faulty until the next SAMPLE


class Source:
    """After SAMPLE, `sample` starts with `rows` samples, each an int16 count for each channel."""

    sample: "array"
    rows = 1
    punctual = False  # a sample is of the moment at which it is polled

    def poll(self, now_ms: int) -> int:
        """It neither blocks nor allocates."""
        return NOTHING

    def wait_ms(self, now_ms: int) -> int:
        """How long it can be left alone with no sample lost or late."""
        return 1
