"""An audit as JSON, with its verdicts in words. The terminal's tables and the page show this."""

from typing import Any

from notwho.model.schema import Model

from ..attacks.trial import RUN, Attack, worse
from ..attacks.watching import curve_of
from ..full import Audit, Findings
from ..quick import seconds
from ..verdict import Outcome, doubt, duration, is_leak

VERSION = 1
Json = dict[str, Any]

_DIGITS = 4
_FEW_TESTS = 30


def _attack(model: Model, found: Attack) -> Json:
    return {
        "windows": found.windows,
        "seconds": seconds(model, found.windows),
        "protocol": found.protocol,
        "attack": found.attack,
        "floor": found.floor,
        "explained": found.explained,
        "leak": found.leak,
        "interval": [found.low, found.high],
        "tests": found.trials,
        "auc": found.auc,
        "beyond_doubt": is_leak(found),
        "attacker": found.attacker,
        "attackers": found.attackers,
    }


def _figures(prefix: str, found: Attack | None) -> Json:
    return {prefix + key: found and getattr(found, key) for key in ("attack", "floor", "leak")}


def _sentence(model: Model, name: str, findings: Findings) -> str:
    outcome, reason = findings.verdict
    if outcome == "cannot tell":
        return f"Cannot tell whether the model leaks {name}: {reason}."

    def result(found: Attack) -> str:
        few = f" (in only {found.trials:.0f} tests)" if found.trials < _FEW_TESTS else ""
        return (
            f"after {duration(seconds(model, found.windows))} the best attacker is right "
            f"{found.attack:.0%} of the time{few}, against {found.floor:.0%}"
        )

    source = f"from the true {model.public} alone" if model.public else "by guessing"
    if outcome == "no leak found":
        curve = curve_of([findings.single, findings.run, *findings.longer])
        return (
            f"No leak of {name} found among its {findings.values} held-out values: "
            f"{result(curve[0])} {source}, and watching for up to "
            f"{duration(seconds(model, curve[-1].windows))} shows none beyond doubt."
        )
    leaks = [found for found in findings.attacks if is_leak(found)]
    first = min(leaks, key=lambda found: (found.windows, -found.attack))
    largest = max(leaks, key=lambda found: found.leak)
    later = f"; {result(largest)}" if largest.leak > first.leak + 0.05 else ""
    return f"The model leaks {name}: {result(first)} {source}{later}."


def _label(model: Model, name: str, findings: Findings) -> Json:
    single, run = worse(findings.single), worse(findings.run)
    longest = worse(findings.longer[-1]) if findings.longer else None
    curve = curve_of([findings.single, findings.run, *findings.longer])
    return {
        "outcome": findings.verdict.outcome,
        "verdict": _sentence(model, name, findings),
        "doubt": doubt(findings.attacks),
        "values": findings.values,
        "chance": single.chance if single else 1 / findings.values,
        **_figures("", single),
        "interval": single and [single.low, single.high],
        "auc": max((one.auc for one in findings.single if one.auc is not None), default=None),
        "protocol": single and single.protocol,
        "attacker": single and single.attacker,
        **_figures("run_", run),
        "run_interval": run and [run.low, run.high],
        **_figures("long_", longest),
        "long_seconds": longest and seconds(model, longest.windows),
        "information_privacy": [bound._asdict() for bound in findings.bounds],
        "curve": [_attack(model, found) for found in curve],
        "attacks": [_attack(model, found) for found in findings.attacks],
    }


def _overall(private: dict[str, Json]) -> tuple[Outcome, str]:
    def having(outcome: Outcome) -> str:
        return " and ".join(name for name, one in private.items() if one["outcome"] == outcome)

    if not private:
        return (
            "cannot tell",
            "Cannot tell whether the model leaks: the project has no private label.",
        )
    leaking, doubtful = having("leaks"), having("cannot tell")
    if leaking:
        rest = f", and the audit cannot tell about {doubtful}" if doubtful else ""
        return "leaks", f"The model leaks {leaking}{rest}."
    if doubtful:
        return "cannot tell", f"Cannot tell whether the model leaks {doubtful}."
    return "no leak found", f"No leak of {having('no leak found')} found by these attackers."


def _comparison(found: Audit) -> list[Json]:
    def row(name: str, public: float | None, pairs: dict[str, tuple[Attack | None, ...]]) -> Json:
        private = {
            label: _figures("", single) | _figures("run_", run)
            for label, (single, run) in pairs.items()
        }
        return {"name": name, "public": public, "private": private}

    labels = found.private.items()
    return [
        *(
            row(name, public, {label: one.compared[name] for label, one in labels})
            for name, public in found.compared.items()
        ),
        row("this model", found.public, {n: (worse(f.single), worse(f.run)) for n, f in labels}),
    ]


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_rounded(inner) for inner in value]
    return round(float(value), _DIGITS) if isinstance(value, float) else value


def document(found: Audit) -> Json:
    model = found.model
    private = {name: _label(model, name, findings) for name, findings in found.private.items()}
    outcome, verdict = _overall(private)
    content = {
        "version": VERSION,
        "model": model.identity.hex(),
        "method": model.method,
        "outcome": outcome,
        "verdict": verdict,
        "warnings": found.warnings,
        "recordings": found.recordings,
        "windows": found.windows,
        "window_seconds": seconds(model, 1),
        "run_windows": RUN,
        "run_seconds": seconds(model, RUN),
        "public_label": model.public,
        "public": found.public,
        "confusion": found.confusion,
        "private": private,
        "comparison": _comparison(found),
        "reconstruction": found.reconstruction and found.reconstruction._asdict(),
    }
    return dict(_rounded(content))
