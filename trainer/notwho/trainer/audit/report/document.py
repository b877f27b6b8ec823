"""An audit as JSON, with its findings in words. The terminal's tables and the page show this."""

from dataclasses import asdict
from typing import Any

from notwho.model.modes import mode_of
from notwho.model.schema import Model

from ..attacks.trial import RUN, Attack, worse
from ..attacks.watching import curve_of
from ..finding import doubt, is_leak
from ..full import Audit
from ..times import seconds
from . import sentences

VERSION = 1
Json = dict[str, Any]

_DIGITS = 4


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
        "luck": found.luck and found.luck._asdict(),
        "attacker": found.attacker,
        "attackers": found.attackers,
    }


def _figures(prefix: str, found: Attack | None) -> Json:
    return {prefix + key: found and getattr(found, key) for key in ("attack", "floor", "leak")}


def _label(audit: Audit, name: str) -> Json:
    model, results, people = audit.model, audit.private[name], audit.people[name]
    single, run = worse(results.single), worse(results.run)
    longest = worse(results.longer[-1]) if results.longer else None
    curve = curve_of([results.single, results.run, *results.longer])
    return {
        "outcome": sentences.finding_of(audit, name).outcome,
        "verdict": sentences.label_sentences(audit, name),
        "people": people and asdict(people),
        "doubt": doubt(results.attacks) or audit.doubt,
        "values": results.values,
        "chance": curve[0].chance if curve else 1 / max(results.values, 1),
        **_figures("", single),
        "interval": single and [single.low, single.high],
        "auc": max((one.auc for one in results.single if one.auc is not None), default=None),
        "protocol": single and single.protocol,
        "attacker": single and single.attacker,
        **_figures("run_", run),
        "run_interval": run and [run.low, run.high],
        **_figures("long_", longest),
        "long_seconds": longest and seconds(model, longest.windows),
        "information_privacy": [bound._asdict() for bound in results.bounds],
        "curve": [_attack(model, found) for found in curve],
        "attacks": [_attack(model, found) for found in results.attacks],
    }


def _attendance(audit: Audit) -> Json | None:
    if audit.crowd is None:
        return None
    figures = [one._asdict() for one in audit.attendance]
    said = sentences.attendance_sentences(audit)
    return audit.crowd._asdict() | {"sentence": said, "figures": figures}


def _comparison(found: Audit) -> list[Json]:
    def row(name: str, public: float | None, pairs: dict[str, tuple[Attack | None, ...]]) -> Json:
        private = {
            label: _figures("", single) | _figures("run_", run)
            for label, (single, run) in pairs.items()
        }
        linear = name in found.compared
        return {"name": name, "linear": linear, "public": public, "private": private}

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
    private = {name: _label(found, name) for name in found.private}
    outcome, said = sentences.overall(found)
    alarm_notes = found.alarms["notes"] if found.alarms else []
    content = {
        "version": VERSION,
        "model": model.identity.hex(),
        "method": model.method,
        "mode": mode_of(model),
        "outcome": outcome,
        "verdict": said,
        "summary": sentences.summary(found),
        "limits": sentences.limits(found),
        "warnings": [*found.warnings, *(note.removesuffix(".") for note in alarm_notes)],
        "recordings": found.recordings,
        "windows": found.windows,
        "window_seconds": seconds(model, 1),
        "run_windows": RUN,
        "run_seconds": seconds(model, RUN),
        "public_label": model.public,
        "public": found.public,
        "confusion": found.confusion,
        "private": private,
        "attendance": _attendance(found),
        "alarms": found.alarms,
        "comparison": _comparison(found),
        "reconstruction": found.reconstruction and found.reconstruction._asdict(),
    }
    return dict(_rounded(content))
