"""One model at one site. A site has several while its nodes move to a new model."""

import math

import numpy as np

from notwho.model.events import EVENT, NORMAL
from notwho.model.senders.alarms import Alarm
from notwho.model.senders.events import EventSender
from notwho.model.senders.readings import Centre, ReadingSender
from notwho.node.wire import payloads
from notwho.node.wire.format import HEALTH_INTERVAL_MS
from notwho.node.wire.layout import windows_between

from ..events import UNKNOWN
from ..settings import Settings
from .assembly import Assembler
from .fusion import Fuser, Values

_NETWORK_SECONDS = 0.5  # by which one sender's frame may trail another's
_HEAD_DELAY = 0.6  # of a period: a head waits this long for its members
_MISSES = 3.5  # a silence is three lost frames in a row
_LEAST_SILENCE_SECONDS = 5.0


class Track:
    def __init__(self, fuser: Fuser, settings: Settings) -> None:
        self.fuser = fuser
        model = fuser.model
        self.period = model.hop / model.rate_hz / settings.speed
        self.is_padded = model.link is not None
        self.centre = None
        # Nodes that watch for events on their own speak in few windows.
        self.is_sparse = False
        between_codes = self.period
        if isinstance(fuser.sender, ReadingSender):
            self.centre = Centre(fuser.sender)
        elif isinstance(fuser.sender, EventSender):
            self.is_sparse = True
            between_codes *= fuser.sender.events.quiet_every
        beat = model.link.interval_ms / 1000 if model.link else 0.0

        def silence(gap: float) -> float:
            if settings.stepped:
                return math.inf
            return max(_MISSES * max(gap, beat), _LEAST_SILENCE_SECONDS)

        self.node_silence = settings.offline_after or silence(
            min(between_codes, HEALTH_INTERVAL_MS / 1000)
        )
        self.code_silence = silence(between_codes)
        if settings.offline_after:
            self.code_silence = max(settings.offline_after, _MISSES * between_codes)
        has_heads = len(model.nodes) > len(model.reporters)
        wait = settings.wait or _NETWORK_SECONDS + beat + has_heads * _HEAD_DELAY * self.period
        self.assembler = Assembler(len(fuser.places), math.inf if settings.stepped else wait)
        self._latest: dict[int, tuple[int, float, Values | None]] = {}

    def beacon(self, seconds: float) -> bytes:
        window, elapsed = divmod(seconds, self.period)
        return payloads.beacon(int(window), int(1000 * elapsed))

    def row(self, parts: list[Values | None]) -> Values:
        """The senders' values side by side."""
        row: Values = ()
        for part, absent in zip(parts, self.fuser.absent, strict=True):
            row += part or absent
        return row

    def step_centre(self, centre: Centre, row: Values) -> tuple[str, list[Alarm]]:
        values = np.array(row)
        if np.isnan(values).all():
            return UNKNOWN, []
        alarms = centre.step(values)
        return self.fuser.model.label(EVENT if alarms else NORMAL), alarms

    def note(self, number: int, place: int, values: Values | None, now: float) -> None:
        """Keep a sparse sender's last word, which holds until its next."""
        last = self._latest.get(place)
        if not last or windows_between(last[0], number) >= 0 or now - last[1] > self.code_silence:
            self._latest[place] = number, now, values

    def forget_sender(self, place: int) -> None:
        self._latest.pop(place, None)

    def standing(self, place: int, now: float) -> Values | None:
        _, heard, values = self._latest.get(place, (0, now, None))
        return values if now - heard <= self.code_silence else None
