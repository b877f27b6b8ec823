"""The model file: one JSON document with a format version and a checksum."""

import json
from pathlib import Path

from pydantic import ValidationError

from notwho.common.errors import NotwhoError, first_problem
from notwho.common.files import read_versioned, write_atomic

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
    remedy = "Name a file from `notwho train`, or copy it again."
    document = read_versioned(path, _FORMAT, VERSION, MAX_BYTES, remedy)
    if document.get("sha256") != checksum(document.get("model")).hex():
        raise NotwhoError(f"{path}: the model is damaged (its checksum is wrong). {remedy}")
    try:
        return Model.model_validate(document.get("model"))
    except ValidationError as error:
        raise NotwhoError(f"{path}: {first_problem(error)}. {remedy}") from error
