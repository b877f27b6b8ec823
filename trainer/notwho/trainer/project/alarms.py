"""The `[alarms]` section of a project."""

from typing import Self

from pydantic import Field, model_validator

from .data import Number, Section, Texts


class AlarmSettings(Section):
    """docs/alarms.md explains each setting."""

    classes: Texts
    within_s: Number = Field(default=5, gt=0, le=3600)
    false_per_hour: Number = Field(default=0.5, ge=1e-4, le=3600)

    @model_validator(mode="after")
    def _classes_differ(self) -> Self:
        if not self.classes:
            raise ValueError("classes is empty. Name the public classes that raise an alarm")
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("classes names a class twice. Name it once")
        return self
