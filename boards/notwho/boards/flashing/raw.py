"""Raw readings from a board's sensors, over its console, for `record` and `doctor`."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from notwho.common.errors import NotwhoError

from ..profiles.profile import Profile
from ..provisioning.firmware import sensor_files
from . import install
from .console import Console
from .mpy import compile_files, identify

_SCRIPT = Path(__file__).parent / "scripts" / "stream.py"
_PATIENCE_MS = 3000


@dataclass
class Readings:
    """Rows in the drivers' units. A jump in `positions` is a gap."""

    rate_hz: float
    rows: list[list[float]] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)  # in samples since the start
    arrivals: list[float] = field(default_factory=list)  # on the laptop's clock
    faults: list[str] = field(default_factory=list)
    _resolution: list[float] = field(default_factory=list)
    _next: int = 0

    def take(self, line: str) -> None:
        kind, _, rest = line.strip().partition(" ")
        try:
            if kind == "R":
                elapsed_ms, *self._resolution = map(float, rest.split())
                self._next = max(self._next + 2, round(elapsed_ms / 1000 * self.rate_hz))
            elif kind == "S":
                self._next += 1
                pairs = zip(rest.split(), self._resolution, strict=True)
                self.rows.append([int(reading) * resolution for reading, resolution in pairs])
                self.positions.append(self._next)
                self.arrivals.append(time.monotonic())
            elif kind == "F":
                self.faults.append(rest.partition(": ")[2] or rest)
        except ValueError:
            self.faults.append("the console lost bytes")


@contextlib.contextmanager
def sensor_drivers(console: Console, drivers: dict[str, bytes]) -> Iterator[None]:
    """Lend the board our drivers and the user's. Its install is left as it was."""
    slot = install.spare_slot(console)
    install.fill(console, slot, compile_files(sensor_files() | drivers, identify(console).arch))
    install.enter(console, slot)
    console.run(_SCRIPT.read_text("utf-8"))
    yield
    console.soft_reset()
    install.clear(console, slot)


def stream(
    console: Console,
    profile: Profile,
    channels: list[dict[str, Any]],
    samples: int,
    readings: Readings,
    on_line: Callable[[], None] = lambda: None,
) -> None:
    """Fill `readings`, which keeps what came even if the board or the user breaks off."""
    config = {"channels": channels, "rate_hz": readings.rate_hz, "board": profile.for_firmware()}
    patience_ms = _PATIENCE_MS + round(3000 / readings.rate_hz)
    line = bytearray()

    def collect(received: bytes) -> None:
        line.extend(received)
        if line.endswith(b"\n"):
            readings.take(line.decode(errors="replace"))
            line.clear()
            on_line()

    console.run(f"stream({config!r},{samples},{patience_ms})", collect)
    if not readings.rows:
        cause = readings.faults[-1] if readings.faults else "the sensor gives no samples"
        raise NotwhoError(f"{console.port}: {cause}. Check the wiring against docs/boards.md.")
