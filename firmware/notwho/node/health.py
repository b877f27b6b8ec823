"""The HEALTH payload: this node's record and those of all the members below it.

It depends on the signal only through a sensor seeming stuck or unplugged, and through the alarms,
queries and votes that an event node counts as dropped or rejected.
"""

from binascii import unhexlify

from .kernels.buffers import copy, put, same
from .wire import layout
from .wire.format import LINK_ID_SIZE
from .wire.layout import HEALTH_FLAGS, HEALTH_SIZE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SILENT_S = 35  # three reports lost


class Health:
    """`changed` is set when a flag changes, so that the news need not wait for the next report."""

    def __init__(self, config: "dict[str, Any]", boot: int) -> None:
        link_ids = [config["parent"]["link_id"]]
        self._starts = []  # of each member's records: its own, then those below it
        for member in config["members"]:
            self._starts.append(1 + HEALTH_SIZE * len(link_ids))
            link_ids += [member["node_id"]] + member["below"]
        self.payload = payload = bytearray(1 + HEALTH_SIZE * len(link_ids))
        self._starts.append(len(payload))
        payload[0] = HEALTH_SIZE
        for index, link_id in enumerate(link_ids):
            at = 1 + HEALTH_SIZE * index
            copy(payload, at, unhexlify(link_id), 0, LINK_ID_SIZE)
            payload[at + HEALTH_FLAGS] = layout.SILENT if index else 0
        self._model = unhexlify(config["model"])
        copy(payload, 1 + layout.HEALTH_MODEL, self._model, 0, layout.MODEL_SIZE)
        put(payload, 1 + layout.HEALTH_BOOTS, 3, boot)
        self._heard_s = [0] * len(config["members"])
        self.changed = False

    def flag(self, flag: int, on: bool) -> None:
        flags = self.payload[1 + HEALTH_FLAGS]
        self._set_flags(1, flags | flag if on else flags & ~flag)

    def mark(self, member: int, flag: int) -> None:
        """Flag a member as SILENT or REVOKED. Those below it can no longer be heard."""
        at = self._starts[member]
        self._set_flags(at, self.payload[at + HEALTH_FLAGS] | flag)
        while at < self._starts[member + 1]:  # a range with a step would allocate
            self._set_flags(at, self.payload[at + HEALTH_FLAGS] | layout.SILENT)
            at += HEALTH_SIZE

    def covers(self, member: int, data: bytearray, start: int) -> int:
        """Where the record lies, if the link id in `data` is that member's or below it; or 0."""
        at = self._starts[member]
        while at < self._starts[member + 1]:
            if same(self.payload, at, data, start, LINK_ID_SIZE):
                return at
            at += HEALTH_SIZE
        return 0

    def relay(self, member: int, body: bytearray, length: int, uptime_s: int) -> None:
        """Take a member's report. It can speak only for itself and those below it."""
        if length <= HEALTH_SIZE or body[0] < HEALTH_SIZE:
            return
        self._heard_s[member] = uptime_s
        start = 1
        while start + HEALTH_SIZE <= length:
            at = self.covers(member, body, start)
            if at:
                flags = body[start + HEALTH_FLAGS]
                if start == 1 and not same(body, 1 + layout.HEALTH_MODEL, self._model, 0, 4):
                    flags |= layout.OTHER_MODEL
                self._set_flags(at, flags)
                rest = layout.HEALTH_MODEL
                copy(self.payload, at + rest, body, start + rest, HEALTH_SIZE - rest)
            start += body[0]

    def update(self, uptime_s: int, drops: int, rejected: int, faults: int) -> None:
        payload = self.payload
        put(payload, 1 + layout.HEALTH_UPTIME, 4, uptime_s)
        put(payload, 1 + layout.HEALTH_DROPS, 3, drops)
        put(payload, 1 + layout.HEALTH_REJECTED, 3, rejected)
        put(payload, 1 + layout.HEALTH_FAULTS, 3, faults)
        for member in range(len(self._heard_s)):
            if uptime_s - self._heard_s[member] > _SILENT_S:
                self.mark(member, layout.SILENT)
        self.changed = False

    def _set_flags(self, at: int, flags: int) -> None:
        if flags != self.payload[at + HEALTH_FLAGS]:
            self.payload[at + HEALTH_FLAGS] = flags
            self.changed = True
