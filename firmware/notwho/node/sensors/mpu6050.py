"""The MPU-6050 and the chips that are sold under its name. Readings are in g and deg/s.

The chip samples on its own clock into its FIFO, so a busy node loses nothing.
"""

from array import array

from ..platform.ticks import since
from ..source import GAP, NOTHING, SAMPLE
from .bus import open_i2c

OUTPUTS = ("ax", "ay", "az", "gx", "gy", "gz")
ADDRESSES = (0x68, 0x69)
WHO_AM_I = 0x75
CHIPS = {
    0x68: "MPU-6050",
    0x70: "MPU-6500",
    0x71: "MPU-9250",
    0x72: "MPU-6050 clone",
    0x73: "MPU-9255",
    0x74: "MPU-6515",
    0x98: "ICM-20689 or clone",
}

_SMPLRT_DIV = 0x19
_CONFIG = 0x1A
_GYRO_CONFIG = 0x1B
_ACCEL_CONFIG = 0x1C
_ACCEL_CONFIG_2 = 0x1D
_FIFO_EN = 0x23
_USER_CTRL = 0x6A
_PWR_MGMT_1 = 0x6B
_PWR_MGMT_2 = 0x6C
_FIFO_COUNT = 0x72
_FIFO_R_W = 0x74

_PACKET = 12
_BANDWIDTHS_HZ = (184, 94, 44, 21, 10, 5)  # filter settings 1 to 6, all on the 1 kHz clock
_SETTLE_MS = 100
_SILENT_MS = 1000
_STUCK_PACKETS = 16  # a working accelerometer's noise is a few steps even at rest
_ONE = 4096  # a chip period, in the resampler


def _range(channels: list, prefix: str, smallest: int) -> int:
    """The finest of the four ranges that covers what the model can tell apart."""
    needed = max([0] + [c["limit"] for c in channels if c["output"][0] == prefix])
    setting = 0
    while setting < 3 and smallest << setting < needed:
        setting += 1
    return setting


class Sensor:
    def __init__(self, channels: list, rate_hz: float, board: dict) -> None:
        self._axes = [OUTPUTS.index(channel["output"]) for channel in channels]
        self._i2c = open_i2c(board)
        identity = self._find()
        self._full = (1024 if identity == 0x68 else 512) - _PACKET

        # The chip divides 1 kHz by a whole number. For other rates it runs faster, and we
        # interpolate.
        period_ms = 1000 / rate_hz
        self._chip_ms = round(period_ms)
        if self._chip_ms > 250 or abs(self._chip_ms - period_ms) > period_ms / 10000:
            self._chip_ms = max(1, min(100, int(period_ms / 2)))
        self._stride = round(period_ms / self._chip_ms * _ONE)
        low_pass = min(6, 1 + len([hz for hz in _BANDWIDTHS_HZ if hz > rate_hz / 2]))
        accel, gyro = _range(channels, "a", 2), _range(channels, "g", 250)
        self.resolution = [
            ((2 << accel) if axis < 3 else (250 << gyro)) / 32768 for axis in self._axes
        ]
        self._shaken = 4096 >> accel  # a quarter of a g

        self._write(_PWR_MGMT_1, 1)  # awake, on the gyroscope's clock
        self._write(_PWR_MGMT_2, 0)
        self._write(_CONFIG, low_pass)
        self._write(_SMPLRT_DIV, self._chip_ms - 1)
        self._write(_GYRO_CONFIG, gyro << 3)
        self._write(_ACCEL_CONFIG, accel << 3)
        if identity != 0x68:  # the later chips filter acceleration separately
            self._write(_ACCEL_CONFIG_2, low_pass)
        self._write(_FIFO_EN, 0x78)

        self._count = bytearray(2)
        self._packet = bytearray(_PACKET)
        self._before, self._latest = array("i", [0] * 6), array("i", [0] * 6)
        self._running = self._seen_alive = False
        self._asked = self._heard = -1
        self._packets = self._phase = self._same_accel = self._same_gyro = 0

    def poll(self, now: int) -> int:
        if not self._running:
            if self._heard < 0:
                self._heard = now
            elif since(now, self._heard) >= _SETTLE_MS:
                self._restart(now)
            return NOTHING
        while self._asked < 0 or since(now, self._asked) > self._chip_ms >> 2:
            self._i2c.readfrom_mem_into(self._address, _FIFO_COUNT, self._count)
            waiting = self._count[0] << 8 | self._count[1]
            if waiting > self._full:  # an overflow drops bytes, not packets, so the axes slip
                self._restart(now)
                return GAP
            if waiting < _PACKET:
                if since(now, self._heard) > _SILENT_MS:
                    raise OSError("the MPU-6050 has stopped sampling")
                self._asked = now
                break
            self._asked = -1
            self._heard = now
            self._take_packet()
            if self._packets > 1 and self._seen_alive:
                self._phase -= _ONE
                if self._phase <= 0:
                    self._phase += self._stride
                    return SAMPLE
        return NOTHING

    def read(self, values: array) -> None:
        back = self._stride - self._phase  # how far the sample lies before the latest packet
        for index in range(len(self._axes)):
            axis = self._axes[index]
            latest = self._latest[axis]
            values[index] = latest + ((self._before[axis] - latest) * back + _ONE // 2) // _ONE

    def _find(self) -> int:
        for address in ADDRESSES:
            try:
                identity = self._i2c.readfrom_mem(address, WHO_AM_I, 1)[0]
            except OSError:
                continue
            if identity in CHIPS:
                self._address = address
                return identity
        raise OSError("no MPU-6050 answers at 0x68 or 0x69")

    def _write(self, register: int, value: int) -> None:
        self._i2c.writeto_mem(self._address, register, bytes((value,)))

    def _restart(self, now: int) -> None:
        # The FIFO resets only while it is off.
        self._i2c.writeto_mem(self._address, _USER_CTRL, b"\x00")
        self._i2c.writeto_mem(self._address, _USER_CTRL, b"\x04")
        self._i2c.writeto_mem(self._address, _USER_CTRL, b"\x40")
        self._running = True
        self._heard = now
        self._packets = 0
        self._phase = _ONE

    def _take_packet(self) -> None:
        packet = self._packet
        self._i2c.readfrom_mem_into(self._address, _FIFO_R_W, packet)
        before, latest = self._latest, self._before
        self._before, self._latest = before, latest
        moved = turned = 0
        for axis in range(6):
            latest[axis] = ((packet[2 * axis] << 8 | packet[2 * axis + 1]) ^ 0x8000) - 0x8000
            change = abs(latest[axis] - before[axis])
            if axis < 3:
                moved += change
            else:
                turned += change
        if self._packets < 2:
            self._packets += 1
        if self._packets > 1:
            self._check_alive(moved, turned)

    def _check_alive(self, moved: int, turned: int) -> None:
        self._same_accel = 0 if moved else self._same_accel + 1
        # A gyroscope at rest can repeat itself, but not while the board is being thrown about.
        if turned:
            self._same_gyro = 0
        elif moved > self._shaken:
            self._same_gyro += 1
        if self._same_accel >= _STUCK_PACKETS or self._same_gyro >= _STUCK_PACKETS:
            raise OSError("the MPU-6050 is stuck on one reading")
        if moved and not self._same_gyro:
            self._seen_alive = True
