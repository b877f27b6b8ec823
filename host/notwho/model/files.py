"""Writing a file so that a crash leaves the old content or the new, never a mixture."""

import os
import secrets
from pathlib import Path

from .errors import NotwhoError


def write_atomic(path: Path, content: bytes, *, private: bool = False) -> None:
    """Replace `path`. A private file is never readable by anyone but its owner."""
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
