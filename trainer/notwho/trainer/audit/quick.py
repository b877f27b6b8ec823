"""The short audit that ends `train` and ranks a sweep: four attackers, on windows and on runs."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from notwho.model.schema import Model

from ..encoding import Encoded, encode
from ..windows import Windows
from .attacks.attackers import LINEAR, QUICK, TREES
from .attacks.raw import raw_features
from .attacks.scoring import balanced_accuracy
from .attacks.trial import RUN, trials, worse
from .attacks.views import View, view_of_codes, view_of_numbers
from .verdict import Outcome, doubt, duration, judge


@dataclass(frozen=True)
class Figures:
    """Balanced accuracies on one private label; None where the data allow no attack."""

    raw: float | None
    attack: float | None
    floor: float | None
    leak: float | None
    run_attack: float | None
    run_floor: float | None
    run_leak: float | None
    outcome: Outcome
    reason: str  # why a leak could have been missed, or ""


@dataclass(frozen=True)
class Summary:
    public_label: str
    public: float | None
    private: dict[str, Figures]
    window_seconds: float
    run_seconds: float

    @property
    def leak(self) -> float | None:
        """The largest leak from one window. None if the audit cannot tell for some label."""
        figures = self.private.values()
        if any(one.outcome == "cannot tell" or one.leak is None for one in figures):
            return None
        return max((one.leak or 0.0 for one in figures), default=0.0)

    def table(self) -> tuple[list[str], list[list[str]]]:
        header = ["Label", "Kind", "Raw data", "Codes", "Floor", "Leak", "Run leak", ""]
        public = [self.public_label, "public", "", cell(self.public), "", "", "", ""]
        rows = [public] if self.public_label else []
        for name, one in self.private.items():
            accuracies = [cell(one.raw), cell(one.attack), cell(one.floor)]
            leaks = [cell(one.leak, "+"), cell(one.run_leak, "+")]
            rows.append([name, "private", *accuracies, *leaks, one.outcome])
        return header, rows

    def notes(self) -> list[str]:
        lines = [
            f"{name}: cannot tell, as {one.reason}."
            for name, one in self.private.items()
            if one.outcome == "cannot tell"
        ]
        if self.private:
            lines.append(
                f"Balanced accuracy on held-out windows. Attackers watched for "
                f"{duration(self.window_seconds)}, or {duration(self.run_seconds)} for a run. "
                "Longer watching learns more: see `notwho audit`."
            )
        return lines


def cell(figure: float | None, sign: str = "") -> str:
    return "-" if figure is None else f"{figure:{sign}.3f}"


def seconds(model: Model, windows: int) -> float:
    """How long a node's sensor is watched to see that many windows in a row."""
    return ((windows - 1) * min(model.hop, model.window) + model.window) / model.rate_hz


def public_accuracy(model: Model, windows: Windows, encoded: Encoded) -> float | None:
    if not model.public or not len(windows):
        return None
    return balanced_accuracy(windows.public, encoded.labels)


def measure(windows: Windows, name: str, view: View, raw: View | None = None) -> Figures:
    """Attack one private label in any view of held-out windows."""
    singles = trials(windows, name, 1, QUICK)
    found = [[trial.attack(view) for trial in singles]]
    found.append([trial.attack(view) for trial in trials(windows, name, RUN, QUICK)])
    single, run = map(worse, found)
    bare = worse([trial.attack(raw, (LINEAR, TREES)) for trial in singles[:1]]) if raw else None
    attacks = [*found[0], *found[1]]
    verdict = judge(attacks)
    return Figures(
        raw=bare.attack if bare else None,
        attack=single.attack if single else None,
        floor=single.floor if single else None,
        leak=single.leak if single else None,
        run_attack=run.attack if run else None,
        run_floor=run.floor if run else None,
        run_leak=run.leak if run else None,
        outcome=verdict.outcome,
        reason=doubt(attacks) or verdict.reason,
    )


def quick_audit(model: Model, windows: Windows, *, raw: bool = True) -> Summary:
    """`windows` are held out from the model's training. `raw` also attacks the raw data."""
    encoded = encode(model, windows)
    view = view_of_codes(encoded.values, encoded.labels)
    bare = view_of_numbers(np.hstack(list(raw_features(model, windows).values()))) if raw else None
    with threadpool_limits(1):  # the matrices are small, and threads only get in each other's way
        private = {name: measure(windows, name, view, bare) for name in windows.private}
    public = public_accuracy(model, windows, encoded)
    return Summary(model.public, public, private, seconds(model, 1), seconds(model, RUN))
