"""Reading the small files that people type, and writing any file so that no crash damages it."""

import json
import os
import secrets
import tomllib
from pathlib import Path
from typing import Any

from .errors import NotwhoError

_MOST_CHARACTERS = 1 << 20


def read_text(path: Path, remedy: str = "Check that it is the right file.") -> str:
    """`remedy` is for a file that is missing or far too large."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_MOST_CHARACTERS + 1)
    except OSError as error:
        raise NotwhoError(f"{path}: {error.strerror}. {remedy}") from None
    except UnicodeDecodeError:
        raise NotwhoError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > _MOST_CHARACTERS:
        raise NotwhoError(f"{path}: is over 1 MB. {remedy}")
    return text


def read_toml(path: Path, remedy: str) -> dict[str, Any]:
    text = read_text(path, remedy)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise NotwhoError(f"{path}: is nested too deeply. Flatten its lists.") from None
    except ValueError as error:
        raise NotwhoError(f"{path}: is not valid TOML: {error}. Mend that line.") from None


def read_versioned(
    path: Path, format_name: str, version: int, most_bytes: int, remedy: str
) -> dict[str, Any]:
    """A JSON object that notwho wrote, without its `format` and `version`."""
    kind = format_name.replace("-", " ")
    try:
        with path.open("rb") as file:
            text = file.read(most_bytes + 1)
    except OSError as error:
        raise NotwhoError(f"{path}: {error.strerror}. {remedy}") from error
    if len(text) > most_bytes:
        raise NotwhoError(f"{path}: a {kind} file is at most {most_bytes >> 20} MB. {remedy}")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or document.pop("format", None) != format_name:
        raise NotwhoError(f"{path}: not a {kind} file, or a damaged one. {remedy}")
    if (found := document.pop("version", None)) != version:
        raise NotwhoError(
            f"{path}: has format {found!r}, but this notwho reads format {version}. Upgrade notwho."
        )
    return document


def write_atomic(path: Path, content: bytes, *, private: bool = False) -> None:
    """A crash leaves the old content or the new. Only its owner can ever read a private file."""
    draft = path.parent / f".{path.name}.{secrets.token_hex(4)}"
    mode = 0o600 if private else 0o666
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            try:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
                file.close()  # Windows cannot rename an open file
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise NotwhoError(
            f"{path}: cannot be written ({error.strerror}). Name a file in a writable folder."
        ) from error
