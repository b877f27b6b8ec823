"""The model file: one JSON document with a format version and a checksum."""

import json
from pathlib import Path

from pydantic import ValidationError

from .errors import NotwhoError, first_problem
from .files import write_atomic
from .schema import Model, checksum

VERSION = 1
MAX_BYTES = 64 << 20
_FORMAT = "notwho-model"


def save_model(model: Model, path: Path) -> None:
    content = model.as_json()
    document = {
        "format": _FORMAT,
        "version": VERSION,
        "sha256": checksum(content).hex(),
        "model": content,
    }
    write_atomic(path, json.dumps(document, separators=(",", ":")).encode() + b"\n")


def load_model(path: Path) -> Model:
    remedy = "Copy it again, or make one with `notwho train`."
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise NotwhoError(f"{path}: {error.strerror}. Name a file from `notwho train`.") from error
    if len(text) > MAX_BYTES:
        raise NotwhoError(f"{path}: a model is at most {MAX_BYTES >> 20} MB. {remedy}")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise NotwhoError(f"{path}: not a notwho model, or a damaged one. {remedy}")
    if document.get("version") != VERSION:
        raise NotwhoError(
            f"{path}: model format {document.get('version')!r}, but this notwho reads format "
            f"{VERSION}. Upgrade notwho."
        )
    if document.get("sha256") != checksum(document.get("model")).hex():
        raise NotwhoError(f"{path}: the model is damaged (its checksum is wrong). {remedy}")
    try:
        return Model.model_validate(document.get("model"))
    except ValidationError as error:
        raise NotwhoError(f"{path}: {first_problem(error)}. {remedy}") from error
