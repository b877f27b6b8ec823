"""Reads a site's folder, at the start and whenever it changes."""

import json
from collections.abc import Iterable
from pathlib import Path
from weakref import WeakValueDictionary

from pydantic import BaseModel, FiniteFloat, JsonValue

from notwho.common.errors import NotwhoError
from notwho.model.site import SITE_FILE, Site, audit_path, load_models, load_site

from .core.contents import Contents
from .core.fusion import Fuser
from .enrolment import changes_path, with_enrolled
from .events import Json

NOT_AUDITED = "This model has not been audited."
_MOST_AUDIT_BYTES = 4 << 20

_fusers: WeakValueDictionary[str, Fuser] = WeakValueDictionary()


class _Private(BaseModel):
    attack: FiniteFloat | None
    floor: FiniteFloat | None
    run_attack: FiniteFloat | None = None
    run_floor: FiniteFloat | None = None
    long_attack: FiniteFloat | None = None
    long_floor: FiniteFloat | None = None
    long_seconds: FiniteFloat | None = None
    outcome: str | None = None
    verdict: str | None = None
    people: dict[str, FiniteFloat | str | None] | None = None


class _Audit(BaseModel):
    """The part of the output of `notwho audit --json` that the dashboard shows."""

    model: str | None = None
    public: FiniteFloat | None
    run_seconds: FiniteFloat | None = None
    private: dict[str, _Private]
    outcome: str | None = None
    verdict: str | None = None
    mode: str | None = None
    summary: list[str] = []
    warnings: list[str] = []
    limits: list[str] = []
    attendance: JsonValue = None
    alarms: JsonValue = None


def signature(folder: Path, models: Iterable[str]) -> tuple[object, ...]:
    """Differs after any file that matters has been added, replaced or written over."""
    paths = [folder, folder / SITE_FILE, folder / "models"]
    for model in models:
        paths += [audit_path(folder, model), changes_path(folder, model)]
    marks: list[object] = []
    for path in paths:
        try:
            status = path.stat()
            marks.append((status.st_mtime_ns, status.st_size, status.st_ino))
        except OSError:
            marks.append(None)
    return tuple(marks)


def read_folder(folder: Path) -> Contents:
    site = load_site(folder)
    fusers = [_fuser(folder, site, name) for name in site.models]
    audit, note = _read_audit(folder, site.models[0])
    try:
        return Contents(folder, site, [_enrolled(folder, fuser) for fuser in fusers], audit, note)
    except NotwhoError as error:  # which must not hold up a revocation
        return Contents(folder, site, fusers, audit, note, error)


def _enrolled(folder: Path, fuser: Fuser) -> Fuser:
    model = with_enrolled(folder, fuser.model)
    return fuser if model is fuser.model else Fuser(model, fuser.identity)


def _fuser(folder: Path, site: Site, name: str) -> Fuser:
    fuser = _fusers.get(name)
    if fuser is None:
        [(identity, model)] = load_models(
            folder, site.model_copy(update={"models": [name]})
        ).items()
        fuser = _fusers[name] = Fuser(model, identity)
    return fuser


def _read_audit(folder: Path, model: str) -> tuple[Json | None, str]:
    try:
        with audit_path(folder, model).open("rb") as file:
            audit = _Audit.model_validate(json.loads(file.read(_MOST_AUDIT_BYTES)))
    except FileNotFoundError:
        return None, NOT_AUDITED
    except (OSError, ValueError, RecursionError):
        return None, "This model's audit cannot be read."
    if audit.model not in (None, model):
        return None, f"{NOT_AUDITED} The audit in its folder is of another model."
    return json.loads(audit.model_dump_json()), ""  # which turns NaN into null
