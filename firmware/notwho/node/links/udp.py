"""UDP: one socket for all of a node's peers.

MicroPython's `recvfrom` allocates. Its `readinto` does not, but it gives no address and runs
waiting datagrams together. So frames are normally read with `readinto` and parted at the link ids,
and `recvfrom` is used for a few seconds after a handshake or a bad frame.
"""

import socket
from binascii import unhexlify

from ..kernels.buffers import copy, next_frame
from ..platform.system import MICROPYTHON, Readiness
from ..platform.ticks import after, since
from ..wire.format import MAX_FRAME
from .base import Link, Slices

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..kernels.plain.buffers import Buffer
    from .wifi import Wifi

_CAREFUL_MS = 5000  # longer than the pause between two hellos
_FIRST_RETRY_MS = 1000
_LAST_RETRY_MS = 60_000
_BATCH = 6 * MAX_FRAME  # the chip lets six datagrams wait


def _resolve(address: str) -> "Any":
    host, _, port = address.rpartition(":")
    return socket.getaddrinfo(host, int(port), socket.AF_INET, socket.SOCK_DGRAM)[0][-1]


class Udp(Link):
    def __init__(
        self,
        bind: "str | None",
        peers: "list[dict[str, Any]]",
        wifi: "Wifi | None",
        readiness: Readiness,
    ) -> None:
        self.frame = bytearray(MAX_FRAME)
        self._bind = bind
        self._names = [peer["address"] for peer in peers if peer.get("address")]
        self._link_ids = b"".join(unhexlify(peer["link_id"]) for peer in peers)
        self._wifi = wifi
        self._watchers = (readiness, Readiness())
        self._slices = Slices()
        self._batch = bytearray(_BATCH)
        self._at = self._end = 0
        self._socket = None
        self._resolved = {}
        self._now = 0
        self._retry_due: int | None = None
        self._retry_ms = _FIRST_RETRY_MS
        self._careful_until: int | None = None

    def tend(self, now: int) -> None:
        self._now = now
        if self._careful_until is not None and since(now, self._careful_until) >= 0:
            self._careful_until = None
        if self._retry_due is not None and since(now, self._retry_due) >= 0:
            self._retry_due = None
        if self._wifi:
            self._wifi.tend(now)
            if not self._wifi.up:
                self._close()
                self._resolved.clear()  # names may point elsewhere when the network is back
                return
        if self._retry_due is None and not (
            self._socket and len(self._resolved) == len(self._names)
        ):
            self._open()

    def _open(self) -> None:
        try:
            if not self._socket:
                self._socket = opened = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
                for watcher in self._watchers:
                    watcher.watch(opened)
                opened.setblocking(False)
                if self._bind:
                    opened.bind(_resolve(self._bind))
                self.doubt()
        except OSError:
            self._close()
        for name in self._names:
            try:
                self._resolved[name] = self._resolved.get(name) or _resolve(name)
            except OSError:
                pass
        if self._socket and len(self._resolved) == len(self._names):
            self._retry_ms = _FIRST_RETRY_MS
        else:
            self._retry_due = after(self._now, self._retry_ms)
            self._retry_ms = min(2 * self._retry_ms, _LAST_RETRY_MS)

    def _close(self) -> None:
        if self._socket:
            for watcher in self._watchers:
                watcher.unwatch(self._socket)
            self._socket.close()
            self._socket = None

    def doubt(self) -> None:
        self._careful_until = after(self._now, _CAREFUL_MS)

    def send(self, frame: "Buffer", size: int, address: "Any") -> bool:
        if isinstance(address, str):
            address = self._resolved.get(address)
        if address is None or not self._socket:
            return False
        try:
            self._socket.sendto(self._slices.of(frame, size), address)
        except OSError:  # ENOMEM, ENOBUFS or no route: the peer is away, or RAM is short
            return False
        return True

    def receive(self) -> int:
        self.origin = None
        if self._at == self._end:
            if not self._socket or not self._watchers[1].wait(0):
                return 0
            try:
                count = self._read(self._socket)
            except OSError:
                return 0
            if count == 0:  # after an empty datagram the chip takes the socket for closed
                self._close()
            if not count:
                return 0
            self._at, self._end = 0, count
        start = self._at
        self._at = self._end
        if self.origin is None:
            ids = self._link_ids
            self._at = next_frame(self._batch, start + 1, self._end, ids, len(ids))
        size = min(self._at - start, MAX_FRAME)
        copy(self.frame, 0, self._batch, start, size)
        return size

    def _read(self, source: "Any") -> "int | None":
        if MICROPYTHON and self._careful_until is None:
            return source.readinto(self._batch)
        data, self.origin = source.recvfrom(MAX_FRAME)
        copy(self._batch, 0, data, 0, len(data))
        return len(data)
