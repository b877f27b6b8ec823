"""The whole audit of a model on a project's held-out recordings."""

from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from notwho.common.progress import Progress, quiet
from notwho.model.schema import Model

from ..encoding import encode
from ..project.schema import Project
from ..recordings import load_windows
from ..windows import Windows
from .attacks.alternatives import Alternative, alternatives
from .attacks.attackers import EVERY, LINEAR, TREES
from .attacks.posterior import Bound, information_privacy
from .attacks.reconstruction import Reconstruction, reconstruction
from .attacks.trial import RUN, Attack, trials, worse
from .attacks.undoing import undo
from .attacks.views import View, view_of_codes
from .attacks.watching import long_attacks
from .heldout import check_project, held_out, raised_floors
from .quick import public_accuracy
from .verdict import Verdict, judge


@dataclass(frozen=True)
class Findings:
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
    def verdict(self) -> Verdict:
        return judge(self.attacks)


@dataclass(frozen=True)
class Audit:
    model: Model
    recordings: int
    windows: int
    public: float | None
    confusion: dict[str, dict[str, int]]  # true class, then the host's decision
    compared: dict[str, float | None]  # each alternative's public accuracy
    private: dict[str, Findings]
    reconstruction: Reconstruction | None
    warnings: list[str]


def examine(
    windows: Windows,
    name: str,
    view: View,
    others: list[Alternative] | None = None,
    progress: Progress = quiet,
) -> Findings:
    """Every attack on one private label, in any view of held-out windows."""
    values = len(np.unique(windows.labelled(name).private[name]))
    progress(f"attacking {name}: single windows and runs")
    by_length = [trials(windows, name, length, EVERY) for length in (1, RUN)]
    single, run = ([trial.attack(view) for trial in each] for each in by_length)
    best = worse(single)
    bounds = information_privacy(by_length[0][single.index(best)], view, best) if best else []
    progress(f"attacking {name}: longer watching")
    longer = long_attacks(windows, name, view)
    compared = {}
    for other in others or []:
        progress(f"attacking {name}: {other.name}, for comparison")
        one, many = (
            worse([trial.attack(other.view, (LINEAR, TREES)) for trial in each])
            for each in by_length
        )
        compared[other.name] = one, many
    return Findings(values, single, run, longer, bounds, compared)


def audit(model: Model, project: Project, progress: Progress = quiet) -> Audit:
    progress("reading the recordings")
    windows = load_windows(project)
    check_project(model, project)  # only now has it the units that the recordings state
    held, notes = held_out(model, project, windows)
    training = windows.select(~windows.test)
    encoded = encode(model, held)
    with threadpool_limits(1):  # the matrices are small, and threads only get in each other's way
        view = view_of_codes(encoded.values, encoded.labels)
        view = replace(view, undone=undo(model, encoded.values))
        progress("fitting the alternatives")
        others = alternatives(model, training, held)
        private = {name: examine(held, name, view, others, progress) for name in held.private}
        progress("reconstructing the input")
        recovered = reconstruction(model, training, held, view, encoded.values)
    truths = np.unique(held.public).tolist() if model.public else []
    decisions = dict.fromkeys([*truths, *np.unique(encoded.labels).tolist()])
    confusion = {
        truth: {
            name: int(np.sum(encoded.labels[held.public == truth] == name)) for name in decisions
        }
        for truth in truths
    }
    return Audit(
        model=model,
        recordings=len(np.unique(held.recording)),
        windows=len(held),
        public=public_accuracy(model, held, encoded),
        confusion=confusion,
        compared={other.name: other.public for other in others},
        private=private,
        reconstruction=recovered,
        warnings=notes + raised_floors(project, windows),
    )
