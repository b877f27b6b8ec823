"""ESP-NOW between nodes. Hellos are broadcast, so no MAC address has to be configured.

A head on Wi-Fi is tied to its access point's channel. A member that is not on Wi-Fi finds that
channel by moving on whenever its hellos go unanswered.
"""

from binascii import unhexlify

import espnow
import network

from ..wire.format import CHALLENGE, HELLO, MAX_FRAME, PREFIX_SIZE
from .base import Link, Slices

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..kernels.plain.buffers import Buffer
    from ..platform.system import Readiness
    from .wifi import Wifi

_BROADCAST = b"\xff" * 6
_MAX_PEERS = 19  # the driver's 20, less the broadcast address
_CHANNELS = 13
_PATIENCE = 4  # hellos on the last channel that worked, before the search begins
_RECEIVE_BUFFER = 2048  # all the members of a head send at the same moment


class EspNow(Link):
    def __init__(self, sought: str, wifi: "Wifi | None", readiness: "Readiness") -> None:
        """`sought` is the id of the link whose channel is to be searched for, or empty."""
        self.frame = bytearray(MAX_FRAME)
        self._wifi = wifi
        self._station = network.WLAN(network.STA_IF)
        self._station.active(True)
        self._station.config(pm=self._station.PM_NONE)
        self._radio = espnow.ESPNow()
        self._radio.config(rxbuf=_RECEIVE_BUFFER)
        self._radio.active(True)
        self._radio.add_peer(_BROADCAST)
        readiness.watch(self._radio)
        self._known = []
        self._slices = Slices()
        self._received: list[Any] = [None, self.frame]
        self._hello = bytes((HELLO,)) + unhexlify(sought)
        self._answer = bytes((CHALLENGE,)) + unhexlify(sought)
        self._unanswered = 0
        self._channel = 1

    def tend(self, now: int) -> None:
        if self._wifi:
            self._wifi.tend(now)
        if len(self._radio.peers_table) > 2 * _MAX_PEERS:  # it notes every sender that it hears
            self._radio.peers_table.clear()

    def send(self, frame: "Buffer", size: int, address: "Any") -> bool:
        try:
            if frame[0] == HELLO and bytes(frame[:PREFIX_SIZE]) == self._hello:
                self._search()
            if frame[0] == HELLO or address is None:
                address = _BROADCAST
            elif address not in self._known:
                if len(self._known) == _MAX_PEERS:
                    self._radio.del_peer(self._known.pop(0))
                self._radio.add_peer(address)
                self._known.append(address)
            self._radio.send(address, self._slices.of(frame, size), False)
        except (OSError, RuntimeError):
            return False
        return True

    def _search(self) -> None:
        self._unanswered += 1
        if self._unanswered > _PATIENCE:
            self._channel = self._channel % _CHANNELS + 1
            self._station.config(channel=self._channel)

    def receive(self) -> int:
        try:
            size = self._radio.recvinto(self._received, 0)
        except (OSError, ValueError):  # ValueError: a stranger's frame was too long
            return 0
        self.origin = self._received[0]
        if size and self._unanswered and self.frame[:PREFIX_SIZE] == self._answer:
            self._unanswered = 0
        return size
