"""Reads a node that sleeps between its reports: the modes `changes`, `summary` and `alarms`."""

import math

from notwho.model.senders.reports import Report
from notwho.node.reports import layout
from notwho.node.wire.format import NO_CODE
from notwho.node.wire.layout import WINDOW_MASK

from ...events import UNKNOWN, Detection, Json
from ..fusion import Fuser
from ..link import Link
from ..outcomes import ACCEPTED, DUPLICATE
from .base import Context
from .reports import ReportReader

_RETRY_SECONDS = 60.0  # that a call may take to get through
_RECENT_SECONDS = 30.0  # an older change, with others behind it, says nothing of the present


class QuietReader(ReportReader):
    kinds = ReportReader.kinds | {NO_CODE}
    nodes_sleep = True

    def __init__(self, fuser: Fuser, context: Context) -> None:
        super().__init__(fuser, context)
        self._last: Report | None = None
        self._sent = math.nan  # the code that the open step of a replay has brought
        self._answered = -1
        if not context.settings.stepped:
            check_in = fuser.sender.check_in_s / context.settings.speed
            one_missed = 2 * check_in + min(max(check_in, 5), _RETRY_SECONDS)
            self.node_silence = context.settings.offline_after or one_missed
            self.state_silence = max(self.node_silence, one_missed)

    def take(self, link: Link, kind: int, window: int, body: bytes) -> str:
        link.eager_beacons = 0
        if kind != NO_CODE:
            return super().take(link, kind, window, body)
        if window != self.context.step:
            return DUPLICATE
        self.context.step, self._answered = None, window
        self._tell(window, self.context.output.wall, self.context.state.value, self._sent)
        self._sent = math.nan
        return ACCEPTED

    def has_answered(self, link: Link, window: int) -> bool:
        return window == self._answered

    def believe(self, link: Link, report: Report, label: str) -> None:
        context, is_new = self.context, self._last is None or report.is_after(self._last)
        if not is_new and self._last and self._last.id != report.id:
            return  # it was overtaken
        self._last, time = report, report.date(context.output.wall).time
        if self.leads:
            is_current = not report.more_wait or context.output.wall - time < _RECENT_SECONDS
            context.state.set(label if is_current else UNKNOWN)
        code = report.number(layout.CHANGE_CODE, 2)
        if not is_new or code == layout.NO_SYMBOL:
            return
        if context.settings.stepped:
            self._sent = float(code)
        elif code != report.number(layout.CHANGE_BEFORE, 2):
            window = self.window_now()[0]
            window -= round((context.output.wall - time) / self.hop_seconds)
            self._tell(window & WINDOW_MASK, time, label, float(code))

    def _tell(self, window: int, time: float, label: str, code: float) -> None:
        context, model = self.context, self.fuser.name
        context.detection_count += 1
        context.output.events.append(
            Detection(context.site, time, window, label, context.state.value, (), model, (code,))
        )

    def describe(self) -> Json:
        send = self.fuser.model.send
        return {"send": send.model_dump(exclude_none=True)} if send else {}
