"""One host for each history. The system frees the lock however its holder ends."""

from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from notwho.common.errors import NotwhoError

_FILE_NAME = "serve.lock"
_PATIENCE_SECONDS = 0.3  # `is_served` holds the lock for an instant


def _lock(folder: Path) -> BaseFileLock:
    return FileLock(folder / _FILE_NAME, mode=0o600, thread_local=False)


def refuse_second_host(folder: Path) -> NotwhoError:
    return NotwhoError(f"{folder}: another host already serves this site. Stop that one first.")


class Lock:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held = _lock(folder)
        try:
            self._held.acquire(timeout=_PATIENCE_SECONDS)
        except Timeout:
            raise refuse_second_host(folder) from None

    def renew(self) -> None:
        """Its file may have been deleted. Raises OSError if it cannot be had again."""
        self._folder.stat()  # or the lock would make the folder
        self._held.release()
        self._held.acquire(timeout=_PATIENCE_SECONDS)

    def release(self) -> None:
        self._held.release()


def is_served(folder: Path) -> bool:
    if not (folder / _FILE_NAME).exists():
        return False
    try:
        with _lock(folder).acquire(timeout=0):
            return False
    except Timeout:
        return True
