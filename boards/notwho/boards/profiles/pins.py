"""The pins that a chip needs for itself. MicroPython opens most of them if it is asked to."""

from collections.abc import Collection
from typing import NamedTuple


class _Chip(NamedTuple):
    pins: Collection[int]
    flash: Collection[int]
    uart: Collection[int]  # the console, behind a USB bridge
    usb: Collection[int] = ()


_CHIPS = {
    "esp32": _Chip({*range(24), 25, 26, 27, *range(32, 40)}, range(6, 12), (1, 3)),
    "esp32s3": _Chip({*range(22), *range(26, 49)}, range(26, 33), (43, 44), (19, 20)),
    "esp32c3": _Chip(range(22), range(11, 18), (20, 21), (18, 19)),
}


def why_unusable(pin: int, chip: str, console: str) -> str | None:
    """None too for a chip that we do not know."""
    if (known := _CHIPS.get(chip)) is None:
        return None
    if pin not in known.pins:
        return f"an {chip} has no pin {pin}"
    if pin in known.flash:
        return f"the flash has pin {pin}"
    if pin in known.usb:  # MicroPython keeps USB on, whichever console is used
        return f"USB has pin {pin}"
    return f"the console has pin {pin}" if console == "uart" and pin in known.uart else None
