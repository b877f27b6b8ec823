"""The sender of a model with `[alarms]` in `windows` mode, and the base of the other modes."""

from collections.abc import Collection, Mapping
from typing import Any

from notwho.node.reports.layout import ALARM_SIZE

from .. import twin
from ..parts import Integers
from ..schema import Model
from .codes import CodeSender


class AlarmingSender(CodeSender):
    name = "alarming_codes"
    runs_alone = True  # alarms must not wait for the host

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        (self.reporter,) = model.reporters
        self.alarm_classes = model.alarms.classes if model.alarms else ()
        self.raises_alarms = bool(self.alarm_classes)

    def raised(self, own: Mapping[str, Integers], silent: Collection[str] = ()) -> Integers:
        alarms = self.model.alarms
        output = twin.run(self.model, own, silent).get(self.reporter.name) if alarms else None
        if alarms is None or output is None:
            return super().raised(own, silent)
        return alarms.raised(output.decision)

    def padded_size(self) -> int:
        return max(super().padded_size(), ALARM_SIZE)

    def role_config(self, name: str) -> dict[str, Any] | None:
        if name != self.reporter.name:
            return None
        trigger = self.model.alarms.trigger_config() if self.model.alarms else None
        return {"role": self.name, "check_in_s": self.check_in_s, "trigger": trigger}
