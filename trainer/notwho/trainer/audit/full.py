"""The whole audit of a model on a project's held-out recordings."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from notwho.common.progress import Progress, quiet
from notwho.model.schema import Model

from ..alarms.report import alarm_report
from ..encoding import Encoded
from ..project.schema import Project
from ..windows import Windows
from .attacks.alternatives import Alternative, alternatives
from .attacks.attackers import EVERY, LINEAR, TREES
from .attacks.attendance import Attendance, Crowd, attendance_attack
from .attacks.evidence import Sent
from .attacks.posterior import Bound, information_privacy
from .attacks.reconstruction import Reconstruction, reconstruction
from .attacks.trial import RUN, Attack, trials, worse
from .attacks.undoing import undo
from .attacks.views import View
from .attacks.watching import long_attacks
from .counts import Count, count_people
from .finding import Finding, judge
from .heldout import (
    check_project,
    held_out,
    load_noting,
    raised_floors,
    unnamed_people,
    with_alarms_of,
)
from .quick import public_accuracy
from .sent import crowd_of, decided, sent_by, short_of_a_period


@dataclass(frozen=True)
class Results:
    """On one private label. Each list of attacks has one for every usable protocol."""

    values: int  # that the label takes in the held-out recordings
    single: list[Attack]
    run: list[Attack]
    longer: list[list[Attack]]  # for ever longer watching
    bounds: list[Bound]
    compared: dict[str, tuple[Attack | None, Attack | None]]  # each alternative's window and run

    @property
    def attacks(self) -> list[Attack]:
        return [*self.single, *self.run, *(one for both in self.longer for one in both)]

    @property
    def finding(self) -> Finding:
        return judge(self.attacks)


@dataclass(frozen=True)
class Audit:
    model: Model
    recordings: int
    windows: int
    public: float | None
    confusion: dict[str, dict[str, int]]  # true class, then the decision
    compared: dict[str, float | None]  # each alternative's public accuracy
    private: dict[str, Results]
    people: dict[str, Count | None]
    doubt: str | None  # why no label can be cleared, whatever its attacks show
    reconstruction: Reconstruction | None
    crowd: Crowd | None
    attendance: list[Attendance]
    alarms: dict[str, Any] | None
    warnings: list[str]


def examine(
    windows: Windows,
    name: str,
    sent: Sent,
    view: View | None,
    others: list[Alternative] | None = None,
    progress: Progress = quiet,
) -> Results:
    """Every attack on one private label. `view` is of single windows, where those are sent."""
    values = len(np.unique(windows.labelled(name).private[name]))
    by_length = [trials(windows, name, length, EVERY) for length in (1, RUN)]
    single: list[Attack] = []
    run: list[Attack] = []
    bounds: list[Bound] = []
    if view:
        progress(f"attacking {name}: single windows and runs")
        single, run = ([trial.attack(view) for trial in each] for each in by_length)
        if best := worse(single):
            bounds = information_privacy(by_length[0][single.index(best)], view, best)
    progress(f"attacking {name}: longer watching")
    longer = long_attacks(windows, name, sent)
    compared = {}
    for other in others or []:
        progress(f"attacking {name}: {other.name}, for comparison")
        one, many = (
            worse([trial.attack(other.view, (LINEAR, TREES)) for trial in each])
            for each in by_length
        )
        compared[other.name] = one, many
    return Results(values, single, run, longer, bounds, compared)


def _confusion(model: Model, held: Windows, encoded: Encoded) -> dict[str, dict[str, int]]:
    truths = np.unique(held.public).tolist() if model.public else []
    decisions = dict.fromkeys([*truths, *np.unique(encoded.labels).tolist()])
    return {
        truth: {
            name: int(np.sum(encoded.labels[held.public == truth] == name)) for name in decisions
        }
        for truth in truths
    }


def audit(
    model: Model, project: Project, progress: Progress = quiet, wearers: int | None = None
) -> Audit:
    """`wearers` is the size of a crowd."""
    crowd, project = crowd_of(model, wearers), with_alarms_of(model, project)
    progress("reading the recordings")
    windows, misread = load_noting(project)
    check_project(model, project)  # only now has it the units that the recordings state
    held, notes = held_out(model, project, windows)
    training, encoded = windows.select(~windows.test), decided(model, held)
    sent = sent_by(model, held, encoded)
    with threadpool_limits(1):  # the matrices are small, and threads only get in each other's way
        view, recovered = sent.view(), None
        progress("fitting the alternatives")
        others = alternatives(model, training, held)
        if view and sent.values is not None:
            view = replace(view, undone=undo(model, sent.values))
            progress("reconstructing the input")
            recovered = reconstruction(model, training, held, view, sent.values)
        private = {name: examine(held, name, sent, view, others, progress) for name in held.private}
        attendance = attendance_attack(crowd) if crowd else []
    return Audit(
        model=model,
        recordings=len(np.unique(held.recording)),
        windows=len(held),
        public=public_accuracy(model, held, encoded),
        confusion=_confusion(model, held, encoded),
        compared={other.name: other.public for other in others},
        private=private,
        people={
            name: count_people(model, held, name, one.attacks) for name, one in private.items()
        },
        doubt=short_of_a_period(model, sent),
        reconstruction=recovered,
        crowd=crowd,
        attendance=attendance,
        alarms=alarm_report(model, held),
        warnings=[
            *notes,
            *raised_floors(project, windows),
            *unnamed_people(project, held),
            *misread,
        ],
    )
