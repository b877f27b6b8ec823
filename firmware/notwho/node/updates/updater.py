"""Takes a node through an update, in step with its head and its members.

    RECEIVING -> WAITING -> READY -> SWITCHING -> (reboot) TRIAL -> PASSED -> CURRENT

Members are ready before their head, and pass before it. The node at the top then decides, and the
others follow their heads. The host has no say in that, so it cannot part a head from its members.

`notwho.update` holds the highest revision ever offered, and how it went: no revision is taken
twice, or after a higher one. `notwho.trial` is set from a switch until the losing slot is gone.
"""

import os
from binascii import unhexlify

from ..core.context import IDLE_MS, PARENT, URGENT
from ..kernels.buffers import get, same
from ..platform import system
from ..platform.ticks import after, since
from ..wire import layout
from ..wire.format import LINK_ID_SIZE, TAG_SIZE
from ..wire.keys import cipher
from . import protocol as p
from . import slots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Any

    from ..core.context import Context
    from ..core.payload import Payload

_LINGER_MS = 12_000  # longer than the host's pause between two offers
_RADIO_MS = 2000
_CUE_MS = 2000  # for which a head tells its members to switch, before it does
_ABSENT_S = 35  # until then, a member that has not been heard may just be slow to call


class Updater:
    """`tick` gives -1 once there is nothing more to do."""

    def __init__(self, node: "Context") -> None:
        self.needs_radio = False
        self._node = node
        self._has_head = node.config["has_head"]
        self._job: Generator[int] | None = None  # work in the background; it yields ms to wait
        self._staging: Any = None
        self._forwarding: Any = None
        self._plan = b""  # of the trial: its seconds (2) and the members that switch too
        self._alone = False
        self._heard = self._since = self._due = node.now
        self._reached: int | None = None
        self._states = bytearray([p.UNKNOWN] * (1 + node.members))  # of the parent and the members
        install = slots.read("install") or bytes(p.INSTALL_SIZE)
        record = node.storage.read("update")
        if record[:4] < install[:4] or not record:  # it has been flashed since
            record = install[:4] + bytes(2)
        elif record[:4] != install[:4] and record[4] == p.TRIAL:  # the power failed as it switched
            record = record[:4] + bytes((p.RECEIVING, 0))
        self._status = bytearray(node.peers[PARENT].end.link_id + install + record + bytes(1))
        if record[4] == p.TRIAL:
            self._plan = node.storage.read("trial")
            self._status[p.REASON] = 0
        elif node.storage.read("trial"):
            self._job = self._tidy()

    def receive(self, payload: "Payload") -> None:
        node, kind, peer = self._node, payload.kind, payload.peer
        if peer > node.members or payload.length < LINK_ID_SIZE + 2:
            return
        self._heard = node.now
        if kind >= p.ASK:
            if (peer or self._has_head) and payload.length >= p.STATUS_SIZE:
                self._hear(peer, payload.body)
                if kind == p.ASK:
                    self.send(peer, p.ANSWER, self._status)
        elif peer or not same(payload.body, 0, self._status, 0, LINK_ID_SIZE):
            if node.members:
                if not self._forwarding:
                    from .forwarding import Forwarding

                    self._forwarding = Forwarding(node)
                self._forwarding.pass_on(payload)
        elif kind == p.OFFER:
            self._consider(bytes(payload.body[LINK_ID_SIZE : payload.length]))
            self.send(PARENT, p.STATUS, self._status)
        elif kind == p.CHUNK and self._staging:
            self._staging.take(payload.body, payload.length)

    def send(self, peer: int, kind: int, body: bytearray) -> None:
        """On a padded link an update gives way to everything else."""
        link = self._node.peers[peer]
        if self._node.up(peer) and not (link.pacer and link.pacer.waiting > 1):
            link.send(kind, body, len(body))

    def _hear(self, peer: int, theirs: bytearray) -> None:
        revision = self._status[p.REVISION : p.STATE]
        if theirs[p.REVISION : p.STATE] == revision:
            self._states[peer] = theirs[p.STATE]
        else:
            ahead = bytes(theirs[p.RUNS : p.FIRMWARE]) >= bytes(revision)
            self._states[peer] = p.CURRENT if ahead else p.UNKNOWN

    def _consider(self, offer: bytes) -> None:
        node, status = self._node, self._status
        state, highest = status[p.STATE], bytes(status[p.REVISION : p.STATE])
        resumes = offer[:4] == highest and state == p.RECEIVING and not self._job
        is_busy = p.SWITCHING <= state <= p.PASSED or (self._job and not self._staging)
        if not resumes and (offer[:4] <= highest or is_busy):
            return
        manifest = bytearray(max(0, len(offer) - p.NONCE_SIZE - TAG_SIZE))
        reader = cipher(unhexlify(node.config["update_key"]), p.NONCE_SIZE)
        if not manifest or not reader.open(offer, len(offer), manifest):
            node.switchboard.count_rejection()
            return
        self._stop()
        status[p.REVISION : p.STATE] = offer[:4]
        for peer in range(len(self._states)):
            self._states[peer] = p.UNKNOWN
        self._set(p.RECEIVING, not resumes)
        if status[p.STATE] == p.RECEIVING:
            self._job = self._stage(manifest)

    def _stage(self, manifest: bytearray) -> "Generator[int]":
        """Nothing that goes wrong here may stop the node."""
        try:
            from .staging import Staging

            self._staging = Staging(self._node, manifest, self._status, self.send)
            state = yield from self._staging.run()
        except MemoryError:
            state = -p.NO_RAM
        except OSError:
            state = -p.NO_FLASH
        except Exception:
            state = -p.DAMAGED
        self._staging = None
        if state < 0:
            self._set(p.REFUSED, True, -state)
            yield from self._tidy()
        elif state != p.RECEIVING:  # which says that the host has gone quiet
            self._plan = bytes(manifest[p.MANIFEST_TRIAL_S : p.MANIFEST_ALONE])
            self._alone = manifest[p.MANIFEST_ALONE]
            self._set(state, state == p.CURRENT)

    def _stop(self) -> None:
        if self._job:
            self._job.close()
        self._job = self._staging = None

    def _set(self, state: int, store: bool = False, reason: int = 0) -> None:
        node, status = self._node, self._status
        status[p.STATE], status[p.REASON] = state, reason
        if store and not node.storage.write("update", bytes(status[p.REVISION : p.PERCENT])):
            status[p.STATE], status[p.REASON] = p.REFUSED, reason or p.NO_FLASH
        self._since = self._due = self._heard = node.now
        if state != p.RECEIVING:
            self.send(PARENT, p.STATUS, status)

    def tick(self, now: int) -> int:
        wait_ms = IDLE_MS
        if self._job:
            try:
                wait_ms = next(self._job)
            except StopIteration:
                self._job, self._heard = None, now
        state = self._status[p.STATE]
        is_active = p.WAITING <= state <= p.PASSED
        if is_active:
            self._advance(state, since(now, self._since))
            if since(now, self._due) >= 0:
                self._due = after(now, 250 if state == p.SWITCHING else 1000)
                for peer in range(0 if self._has_head else 1, len(self._states)):
                    self.send(peer, p.ASK, self._status)
            wait_ms = min(wait_ms, 100)
        quiet_ms = since(now, self._heard)
        self.needs_radio = self._staging or p.SWITCHING <= state <= p.PASSED or quiet_ms < _RADIO_MS
        return wait_ms if self._job or is_active or quiet_ms < _LINGER_MS else -1

    def _advance(self, state: int, spent_ms: int) -> None:
        node, head = self._node, self._states[PARENT]
        members = [self._states[peer] for peer in self._awaited(state)]
        failure = p.HEAD_FAILED if p.REFUSED <= head <= p.RETURNED else 0
        if p.REFUSED in members or p.RETURNED in members:
            failure = p.MEMBER_FAILED
        if state >= p.TRIAL:
            self._judge_trial(state, spent_ms, failure, members)
        elif state == p.SWITCHING:
            if spent_ms > (_CUE_MS if node.members else 200):
                self._switch()
        elif failure:
            self._set(p.REFUSED, True, failure)
            self._job = self._tidy()
        elif not all(p.READY <= other <= p.PASSED or other == p.CURRENT for other in members):
            if state == p.READY:
                self._set(p.WAITING)
        elif self._has_head and not (
            self._alone or head == p.CURRENT or p.READY < head <= p.PASSED
        ):
            if state == p.WAITING:
                self._set(p.READY)
        elif node.pending != URGENT:
            for peer in self._awaited(state):
                self._plan += node.peers[peer].node_id
            self._set(p.SWITCHING)

    def _awaited(self, state: int) -> "list[int]":
        """The members that must go along. One that is switched off follows when it is back."""
        node, awaited = self._node, []
        for member in range(node.members):
            peer = node.peers[member + 1]
            flags = node.health.payload[node.health.starts[member] + layout.HEALTH_FLAGS]
            is_absent = flags & layout.SILENT and node.uptime_s > _ABSENT_S
            if not peer.revoked and (
                peer.node_id in self._plan if state > p.READY else not is_absent
            ):
                awaited.append(peer.index)
        return awaited

    def _switch(self) -> None:
        """The rename is the switch. Before it, a power cut leaves the update to be resumed."""
        storage, record = self._node.storage, bytes(self._status[p.REVISION : p.STATE])
        self._node.save_state()
        try:
            if storage.write("trial", self._plan) and storage.write(
                "update", record + bytes((p.TRIAL, 0))
            ):
                slots.replace("/main.py", slots.trial_launcher(os.getcwd(), slots.spare()).encode())
                system.reset()
        except OSError:
            pass
        self._set(p.REFUSED, True, p.NO_FLASH)
        self._job = self._tidy()

    def _judge_trial(self, state: int, spent_ms: int, failure: int, members: "list[int]") -> None:
        node, config = self._node, self._node.config
        trial_ms = 1000 * get(self._plan, 0, 2)
        if self._reached is None and node.up(PARENT):
            self._reached = node.now
        # Long enough for a window or two, so that a fault in computing one shows on trial.
        window_ms = int(1000 * (config["window"] + 2 * config["hop"]) / config["rate_hz"])
        settle_ms = min(trial_ms // 4, max(3000, window_ms))
        if not node.sound:
            failure = p.FAILED_SELF_TEST
        elif state == p.PASSED:
            if self._states[PARENT] == p.CURRENT:
                self._keep()
                return
            if spent_ms > 2 * trial_ms:  # the head's own trial ends first
                failure = p.HEAD_FAILED
        elif self._reached is None:
            if spent_ms > trial_ms:
                failure = p.NO_PARENT
        elif all(other in (p.PASSED, p.CURRENT) for other in members):
            if not failure and since(node.now, self._reached) >= settle_ms:
                self._set(p.PASSED) if self._has_head else self._keep()
        elif spent_ms > trial_ms + settle_ms:
            failure = p.MEMBER_FAILED
        if failure:
            self._set(p.RETURNED, True, failure)
            node.save_state()
            system.reset()

    def _keep(self) -> None:
        self._set(p.CURRENT, True)
        if self._status[p.STATE] != p.CURRENT:  # unrecorded, so the launcher will go back
            system.reset()
        self._job = self._tidy()

    def _tidy(self) -> "Generator[int]":
        """Start the running slot from now on, and remove the other with its keys."""
        spare = slots.spare()
        try:
            if spare:
                if self._node.storage.read("trial"):
                    slots.replace("/main.py", (slots.LAUNCHER % os.getcwd()).encode())
                yield from slots.remove(spare)
            self._node.storage.remove("trial")
        except OSError:
            pass  # it is tried again at the next boot
