"""A site's latest alarms, from their first frame to the node's receipt of a verdict.

An alarm is told to the world once: when it has been stored, or when storing first fails. It is
acknowledged only when stored, so until then the node keeps repeating it.
"""

from collections.abc import Callable, Iterable

from notwho.model.senders import alarms as bodies
from notwho.node.wire.format import FEEDBACK

from ..events import Alarm, Json
from .link import Link
from .output import Output

REMEMBERED = 200  # older repeats are recognised by the database
_SHOWN = 20
_STORE_AGAIN_SECONDS = 5.0
_FEEDBACK_SECONDS = 1.0
_FEEDBACK_TRIES = 30
_FEEDBACK_AT_ONCE = 4  # a node's buffers hold few frames, and it answers each


def number_of(alarm: Alarm) -> int:
    """The id that the node gave it."""
    return int(alarm.id.rpartition("-")[2], 16)


def _id(node: str, number: int) -> str:
    return f"{node}-{number:012x}"


class AlarmBook:
    def __init__(
        self, site: str, output: Output, latest: Iterable[Alarm], unsent: Iterable[Alarm]
    ) -> None:
        self.count = 0
        self._site = site
        self._output = output
        self._alarms = {alarm.id: alarm for alarm in latest}
        self._storing: dict[str, Callable[[], None]] = {}
        self._refused: dict[str, tuple[Alarm, Callable[[], None]]] = {}  # told, but not stored
        self._store_due = 0.0
        self._unsent = {alarm.id: (alarm, 0) for alarm in unsent}  # with the tries so far

    def find(self, alarm_id: str) -> Alarm | None:
        refused = self._refused.get(alarm_id)
        return refused[0] if refused else self._alarms.get(alarm_id)

    def was_told(self, alarm: Alarm) -> bool:
        return alarm.id in self._refused

    def add(
        self, raised: bodies.Alarm, time: float, acknowledge: Callable[[], None] = lambda: None
    ) -> bool:
        """Take an alarm or a repeat of one. True if it seems new."""
        alarm_id = _id(raised.node, raised.id)
        alarm = self.find(alarm_id)
        is_new = alarm is None
        if alarm is None:
            alarm = Alarm(self._site, time, raised.node, alarm_id, raised.details)
            self._alarms[alarm_id] = alarm
            if len(self._alarms) > REMEMBERED:
                del self._alarms[next(iter(self._alarms))]
        if alarm.stored:
            acknowledge()
        else:
            self._store(alarm, acknowledge)
        return is_new

    def _store(self, alarm: Alarm, acknowledge: Callable[[], None]) -> None:
        # Past the limit a stalled disk would fill the memory; the node repeats the alarm anyway.
        if alarm.id not in self._storing and len(self._storing) < 10 * REMEMBERED:
            self._storing[alarm.id] = acknowledge
            self._output.unstored.append(alarm)

    def stored(self, alarm: Alarm, is_new: bool) -> None:
        alarm.stored = True
        if self._refused.pop(alarm.id, None) is None:
            if is_new:
                self._tell(alarm)
            else:
                self._alarms.pop(alarm.id, None)
        self._storing.pop(alarm.id)()

    def refused(self, alarm: Alarm) -> None:
        acknowledge = self._storing.pop(alarm.id)
        if not self.was_told(alarm) and len(self._refused) < 10 * REMEMBERED:
            self._refused[alarm.id] = alarm, acknowledge
            self._tell(alarm)

    def _tell(self, alarm: Alarm) -> None:
        self.count += 1
        self._output.events.append(alarm)

    def store_again(self) -> None:
        if self._refused and self._output.now >= self._store_due:
            self._store_due = self._output.now + _STORE_AGAIN_SECONDS
            for alarm, acknowledge in self._refused.values():
                self._store(alarm, acknowledge)

    def owe_verdict(self, alarm: Alarm) -> None:
        self._unsent[alarm.id] = alarm, 0

    def send_verdicts(self, link: Link) -> None:
        if not self._unsent or self._output.now < link.feedback_due:
            return
        link.feedback_due = self._output.now + _FEEDBACK_SECONDS
        owed = [entry for entry in self._unsent.values() if entry[0].node == link.name]
        for alarm, tries in owed[:_FEEDBACK_AT_ONCE]:
            if tries >= _FEEDBACK_TRIES:
                self.verdict_arrived(link, number_of(alarm))
                continue
            self._unsent[alarm.id] = alarm, tries + 1
            body = bodies.feedback(number_of(alarm), bool(alarm.verdict))
            link.send_stamped(FEEDBACK, 0, body)

    def verdict_arrived(self, link: Link, number: int) -> None:
        if sent := self._unsent.pop(_id(link.name, number), None):
            self._output.verdicts_sent.append(sent[0])

    def _told(self) -> list[Alarm]:
        return [alarm for alarm in self._alarms.values() if alarm.stored or self.was_told(alarm)]

    def open_through(self, last: Alarm) -> list[Alarm]:
        """The open alarms of its node, up to and including `last`."""
        found = []
        for alarm in self._told():
            if alarm.node == last.node and alarm.verdict is None:
                found.append(alarm)
            if alarm is last:
                return found
        return []

    def describe(self) -> Json:
        told = self._told()
        by_node: dict[str, Json] = {}
        for alarm in told:
            if alarm.verdict is None:
                group = by_node.setdefault(
                    alarm.node, {"node": alarm.node, "count": 0, "since": alarm.time}
                )
                group.update(count=group["count"] + 1, until=alarm.time, last=alarm.id)
        told.reverse()
        told.sort(key=lambda alarm: alarm.verdict is not None)
        return {
            "open_alarms": sum(group["count"] for group in by_node.values()),
            "open_by_node": [by_node[node] for node in sorted(by_node)],
            "alarms": [alarm.describe() for alarm in told[:_SHOWN]],
        }
