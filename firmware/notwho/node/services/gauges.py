"""What the board itself can tell of its health: its last reset, memory, battery and signal."""

import gc

from ..core.context import IDLE_MS
from ..platform import system
from ..wire import layout
from .base import Service

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.context import Context

_GAP_S = 60  # counting the free memory walks the whole heap
_READINGS = 8  # of the battery, to average the converter's noise


class Gauges(Service):
    def __init__(self, node: "Context") -> None:
        super().__init__(node)
        cause = layout.CRASH if node.storage.crashed_in(node.boot - 1) else system.reset_cause()
        node.health.note(layout.HEALTH_RESET, 1, cause)
        node.health.flag(layout.WATCHDOG_RESET, cause == layout.WATCHDOG)
        self._read_s = -_GAP_S
        self._free = 0
        self._least_kb = 0xFFFF
        self._adc = None
        battery = node.config["board"].get("battery")
        if battery:
            self._adc = system.analogue_input(battery["pin"])
            self._hundredths = round(100 * battery["divider"])

    def greet(self, peer: int) -> None:
        if self.node.config.get("signal_strength"):  # it follows where the wearer is
            strength = min(255, max(0, -self.node.switchboard.signal_dbm()))
            self.node.health.note(layout.HEALTH_SIGNAL, 1, strength)

    def tick(self, now: int) -> int:
        if self.node.uptime_s - self._read_s >= _GAP_S:
            self._read_s = self.node.uptime_s
            self._read_memory()
            self._read_battery()
            self.greet(0)
        return IDLE_MS

    def _read_memory(self) -> None:
        if system.MICROPYTHON and gc.mem_free() != self._free:
            gc.collect()  # or garbage would count as used
            self._free = gc.mem_free()
            self._least_kb = min(self._least_kb, (self._free >> 10) + 1)
            self.node.health.note(layout.HEALTH_FREE, 2, self._least_kb)

    def _read_battery(self) -> None:
        if self._adc:
            total = 0
            for _ in range(_READINGS):
                total += self._adc.read_uv()
            millivolts = min(max(1, total // (1000 * _READINGS) * self._hundredths // 100), 0xFFFF)
            self.node.health.note(layout.HEALTH_BATTERY, 2, millivolts)
