"""A node's slow duties: health reports, keeping its neighbours' links alive, saving its state."""

from ..core.context import IDLE_MS, PARENT
from ..platform.ticks import after, since
from ..wire import layout
from ..wire.format import DUMMY, HEALTH, HEALTH_INTERVAL_MS
from .base import Service

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.context import Context
    from ..links.switchboard import Peer
    from ..roles.base import Role

_KEEP_ALIVE_S = 3  # a neighbour that rebooted can ask nothing until its caller speaks
_SAVE_GAP_S = 600  # 53,000 writes a year at most, which littlefs spreads over the flash
_STATE = "state"


class Upkeep(Service):
    """It counts the uptime. Its work is never urgent, so it shares the turns that others need."""

    def __init__(self, node: "Context", role: "Role") -> None:
        super().__init__(node)
        self._role = role
        self._second = node.now
        self._reported_s = 0
        self._kept_alive_s = 0
        self._saved_s = -_SAVE_GAP_S + 60  # not at once, or a crash loop would wear the flash
        self.restore()

    def restore(self) -> None:
        """Give the role what it stored, unless that was under another model."""
        role, model = self._role, self.node.model
        if not role.state or self.node.replay:  # a replay starts from the model, each time
            return
        stored = self.node.storage.read(_STATE)
        if stored.startswith(model) and len(stored) == len(model) + len(role.state):
            role.state[:] = memoryview(stored)[len(model) :]
            role.restored()

    def greet(self, peer: int) -> None:
        if peer == PARENT:
            self._report()

    def tick(self, now: int) -> int:
        seconds = since(now, self._second) // 1000
        if seconds <= 0:
            return IDLE_MS
        self._second = after(self._second, 1000 * seconds)
        node = self.node
        node.uptime_s += seconds
        if node.health.changed or node.uptime_s - self._reported_s >= HEALTH_INTERVAL_MS // 1000:
            self._report()
        if node.uptime_s - self._kept_alive_s >= _KEEP_ALIVE_S:
            self._kept_alive_s = node.uptime_s
            for index in range(1, len(node.peers)):
                self._keep_alive(node.peers[index])
        if self._role.dirty and node.uptime_s - self._saved_s >= _SAVE_GAP_S and not node.replay:
            self._save()
        return IDLE_MS

    def _report(self) -> None:
        node, health = self.node, self.node.health
        self._reported_s = node.uptime_s
        health.note(layout.HEALTH_UPTIME, 4, node.uptime_s)
        health.note(layout.HEALTH_DROPS, 3, node.switchboard.drops)
        health.note(layout.HEALTH_REJECTED, 3, node.switchboard.rejected)
        payload = health.report()
        if node.up(PARENT):
            node.peers[PARENT].send(HEALTH, payload, len(payload))

    def _keep_alive(self, peer: "Peer") -> None:
        beaconed = peer.index <= self.node.members and self.node.schedule.running
        if not beaconed and peer.end.session and not peer.pacer:
            peer.send(DUMMY, b"", 0)

    def _save(self) -> None:
        self._saved_s = self.node.uptime_s
        self._role.dirty = not self.node.storage.write(_STATE, self.node.model + self._role.state)
