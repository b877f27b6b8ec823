"""Events as JSON lines. A stalled reader or a full disk must not stop the host."""

import json
import os
import stat
import threading
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache

from ..events import Alarm, Detection, Event, NodeReport, Span, StateChange, Summary, Total
from ..throttle import Throttle, log

_MOST_WAITING = 50_000  # lines
_LINES_A_WRITE = 2000
_PAUSE_SECONDS = 0.005  # between writes, so that a busy host writes many lines at once
_CLOSING_SECONDS = 5.0

_text = lru_cache(maxsize=4096)(json.dumps)


@lru_cache(maxsize=1)
def _timestamp(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")


def json_line(event: Event, site_name: str) -> str:
    site = f'"site": {_text(site_name)}, "site_id": "{event.site}"'
    head = f'"time": "{_timestamp(event.time)}", {site}'
    if isinstance(event, Detection):  # by hand: json.dumps would cost as much as the decryption
        return (
            f'{{"type": "detection", {head}, "window": {event.window}, '
            f'"label": {_text(event.label)}, "state": {_text(event.state)}, '
            f'"missing": {_text(event.missing)}, "model": "{event.model}"}}\n'
        )
    if isinstance(event, StateChange):
        return f'{{"type": "state", {head}, "state": {_text(event.state)}}}\n'
    if isinstance(event, Alarm):
        kind = "alarm"
        rest = {
            "node": event.node,
            "id": event.id,
            "details": event.details,
            "stored": event.stored,
        }
    elif isinstance(event, NodeReport):
        kind, rest = "node", {"node": event.node, "status": event.status, "health": event.health}
    else:
        kind = {Summary: "summary", Total: "total", Span: "span"}[type(event)]
        rest = dict(list(event._asdict().items())[2:])
    return f'{{"type": "{kind}", {head}, {json.dumps(rest)[1:]}\n'


class Printer:
    """`stop` is called if the output is a pipe whose reader has gone.

    A service's log is a socket or a file, and the host outlives its loss.
    """

    def __init__(self, descriptor: int, stop: Callable[[], None]) -> None:
        self._descriptor = descriptor
        self._stop = stop
        self._is_pipe = stat.S_ISFIFO(os.fstat(descriptor).st_mode)
        self._lines: deque[str] = deque()
        self._waiting = threading.Event()
        self._closing = threading.Event()
        self._throttle = Throttle()
        self._thread = threading.Thread(target=self._run, name="notwho-printer", daemon=True)
        self._thread.start()

    def print(self, line: str) -> None:
        if len(self._lines) >= _MOST_WAITING:
            self._throttle.warn("stalled", "Nothing reads standard output: lines are dropped.")
            return
        self._lines.append(line)
        if not self._waiting.is_set():
            self._waiting.set()

    def _run(self) -> None:
        while self._lines or not self._closing.is_set():
            if not self._lines:
                self._waiting.wait()
            self._waiting.clear()
            count = min(len(self._lines), _LINES_A_WRITE)
            data = "".join([self._lines.popleft() for _ in range(count)]).encode()
            try:
                while data:
                    data = data[os.write(self._descriptor, data) :]
            except OSError as error:
                # Not only BrokenPipeError, since Windows calls it an invalid argument.
                if self._is_pipe and not isinstance(error, BlockingIOError):
                    log.warning("The reader of standard output has gone, so the host stops.")
                    self._stop()
                    return
                self._throttle.warn("refused", f"Standard output: {error.strerror}.")
            self._closing.wait(_PAUSE_SECONDS)

    def close(self) -> None:
        self._closing.set()
        self._waiting.set()
        self._thread.join(_CLOSING_SECONDS)
