"""One host for each site. The system frees the lock however its holder ends."""

from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from notwho.common.errors import NotwhoError

_FILE_NAME = "serve.lock"
_PATIENCE_SECONDS = 0.3  # `is_served` holds the lock for an instant


def _lock(folder: Path) -> BaseFileLock:
    return FileLock(folder / _FILE_NAME, mode=0o600, thread_local=False)


def claim(folder: Path) -> BaseFileLock:
    lock = _lock(folder)
    try:
        lock.acquire(timeout=_PATIENCE_SECONDS)
    except Timeout:
        raise NotwhoError(
            f"{folder}: another host already serves this site. Stop that one first."
        ) from None
    return lock


def is_served(folder: Path) -> bool:
    if not (folder / _FILE_NAME).exists():
        return False
    try:
        with _lock(folder).acquire(timeout=0):
            return False
    except Timeout:
        return True
