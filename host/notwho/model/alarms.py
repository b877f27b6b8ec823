"""Which decisions raise an alarm: the model's part, and the twin of the node's trigger."""

from typing import Any, Literal

import numpy as np
from pydantic import Field, NonNegativeInt

from notwho.node.precoder.trigger import NO_ALARM

from .parts import Integers, Part

MAX_WINDOWS = 1 << 20  # of a persistence or a pause


class Validation(Part):
    """What training found on people whom it had left out, with the settings that it then chose."""

    groups: NonNegativeInt
    unit: Literal["people", "recordings", "parts"]  # what those groups were
    events: NonNegativeInt
    caught: NonNegativeInt
    false: NonNegativeInt
    hours: float = Field(gt=0)
    threshold: float  # the log-odds that an alarm class needs; the layers have it already


class Alarms(Part):
    """Training has put each class's threshold into the layers, so only decisions count here."""

    classes: tuple[NonNegativeInt, ...] = Field(min_length=1)  # indices into the model's classes
    persistence: int = Field(ge=1, le=MAX_WINDOWS)  # decisions in a row that raise an alarm
    pause: int = Field(ge=1, le=MAX_WINDOWS)  # windows in which the same event raises no other
    within_s: float = Field(gt=0)  # of an event's end, for an alarm to have caught it
    false_per_hour: float = Field(gt=0)  # the most that training accepted
    validation: Validation | None = None

    def check(self, classes: int, reporters: int) -> None:
        if max(self.classes) >= classes or len(set(self.classes)) < len(self.classes):
            raise ValueError("the alarms name a class twice, or one that the model lacks")
        if reporters != 1:
            raise ValueError("alarms need a lone node, or a head that all others send to")

    def trigger_config(self) -> dict[str, Any]:
        """What the node's `Trigger` is made from."""
        return {"classes": list(self.classes), "persistence": self.persistence, "pause": self.pause}

    def raised(self, decisions: Integers) -> Integers:
        """For the reporter's decisions in one stretch: each window's alarm class, or NO_ALARM."""
        raised = np.full(len(decisions), NO_ALARM, np.int64)
        run, previous, latest, all_paused, latest_paused = 0, -2, NO_ALARM, -1, -1
        for at in np.flatnonzero(np.isin(decisions, self.classes)).tolist():
            run, previous = run + 1 if at == previous + 1 else 1, at
            if run < self.persistence:
                continue
            kind = int(decisions[at])
            if at > (latest_paused if kind == latest else all_paused):
                raised[at] = latest = kind
                all_paused = at + self.pause
            if kind == latest:
                latest_paused = at + self.pause
        return raised
