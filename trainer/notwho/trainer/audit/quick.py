"""The short audit that ends `train` and ranks a sweep. It may show a leak, and never clears one.

It watches as long as the whole audit does, but with fewer attackers on windows and runs.
"""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from notwho.model.schema import Model

from ..encoding import Encoded
from ..windows import Windows
from .attacks.attackers import LINEAR, QUICK, TREES
from .attacks.evidence import Sent
from .attacks.raw import raw_features
from .attacks.scoring import balanced_accuracy
from .attacks.trial import RUN, Attack, trials, worse
from .attacks.views import View, view_of_numbers
from .attacks.watching import long_attacks
from .counts import Count, count_people, count_sentences
from .finding import Outcome, judge
from .sent import decided, sent_by
from .times import duration, seconds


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
    long_leak: float | None
    people: Count | None
    outcome: Outcome
    reason: str  # why it cannot tell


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
        header = [
            "Label",
            "Kind",
            "Raw data",
            "Codes",
            "Floor",
            "Leak",
            "Run leak",
            "Long leak",
            "",
        ]
        public = [self.public_label, "public", "", cell(self.public), "", "", "", "", ""]
        rows = [public] if self.public_label else []
        for name, one in self.private.items():
            accuracies = [cell(one.raw), cell(one.attack), cell(one.floor)]
            leaks = [cell(leak, "+") for leak in (one.leak, one.run_leak, one.long_leak)]
            outcome = "run the audit" if one.outcome == "no leak found" else one.outcome
            rows.append([name, "private", *accuracies, *leaks, outcome])
        return header, rows

    def notes(self) -> list[str]:
        lines = []
        for name, one in self.private.items():
            if one.people:
                lines.append(count_sentences(name, self.public_label, one.people))
            if one.outcome == "cannot tell":
                lines.append(f"{name}: cannot tell, as {one.reason}.")
        if self.private:
            lines.append(
                f"Balanced accuracy on held-out windows. A window is "
                f"{duration(self.window_seconds)}, a run {duration(self.run_seconds)}, and long "
                "watching all there is. Only `notwho audit` tries every attacker."
            )
        return lines


def cell(figure: float | None, sign: str = "") -> str:
    return "-" if figure is None else f"{figure:{sign}.3f}"


def public_accuracy(model: Model, windows: Windows, encoded: Encoded) -> float | None:
    if not model.public or not len(windows):
        return None
    return balanced_accuracy(windows.public, encoded.labels)


def _measure(
    model: Model, windows: Windows, name: str, sent: Sent, raw: View | None, watch: bool
) -> Figures:
    view, singles = sent.view(), trials(windows, name, 1, QUICK)
    found: list[list[Attack]] = [[], []]
    if view:
        found = [
            [t.attack(view) for t in each] for each in (singles, trials(windows, name, RUN, QUICK))
        ]
    longer = long_attacks(windows, name, sent) if watch else []
    single, run, longest = (worse(each) for each in (*found, longer[-1] if longer else []))
    bare = worse([trial.attack(raw, (LINEAR, TREES)) for trial in singles[:1]]) if raw else None
    attacks = [one for each in (*found, *longer) for one in each]
    outcome, reason = judge(attacks)
    return Figures(
        raw=bare.attack if bare else None,
        attack=single.attack if single else None,
        floor=single.floor if single else None,
        leak=single.leak if single else None,
        run_attack=run.attack if run else None,
        run_floor=run.floor if run else None,
        run_leak=run.leak if run else None,
        long_leak=longest.leak if longest else None,
        people=count_people(model, windows, name, attacks),
        outcome=outcome,
        reason=reason,
    )


def quick_audit(model: Model, windows: Windows, *, raw: bool = True, watch: bool = True) -> Summary:
    """`windows` are held out from the model's training. `raw` also attacks the raw data.

    Without `watch` it takes only windows and runs, as if each were sent: enough to rank models.
    """
    encoded = decided(model, windows)
    sent = sent_by(model, windows, encoded) if watch else Sent(encoded.values, encoded.labels)
    bare = view_of_numbers(np.hstack(list(raw_features(model, windows).values()))) if raw else None
    with threadpool_limits(1):  # the matrices are small, and threads only get in each other's way
        private = {
            name: _measure(model, windows, name, sent, bare, watch) for name in windows.private
        }
    public = public_accuracy(model, windows, encoded)
    return Summary(model.public, public, private, seconds(model, 1), seconds(model, RUN))
