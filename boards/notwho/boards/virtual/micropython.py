"""Finds the MicroPython that virtual boards run, installing it once if need be.

`python -m notwho.boards.virtual.micropython` prints its path.
"""

import asyncio
import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs
from filelock import FileLock

from notwho.common.errors import NotwhoError

VERSION = (1, 29)
_RELEASE = f"{VERSION[0]}.{VERSION[1]}"
_INSTALL_TIMEOUT_S = 120


@functools.cache
def find_micropython() -> Path:
    """The `micropython` on PATH if it is recent enough, else conda-forge's."""
    if sys.platform == "win32":
        raise NotwhoError("Virtual boards need Linux or macOS. On Windows, use WSL.")
    on_path = shutil.which("micropython")
    if on_path and _is_recent(Path(on_path)):
        return Path(on_path).absolute()
    cache = _cache()
    cache.mkdir(parents=True, exist_ok=True)
    prefix = cache / f"micropython-{_RELEASE}"
    program = prefix / "bin" / "micropython"
    with FileLock(cache / "micropython.lock"):
        if not _is_recent(program):
            _install(prefix)
    return program


def _cache() -> Path:
    """Inside the virtual environment, so that removing that removes everything."""
    if sys.prefix != sys.base_prefix and os.access(sys.prefix, os.W_OK):
        return Path(sys.prefix, "share", "notwho")
    return platformdirs.user_cache_path("notwho")


def _is_recent(program: Path) -> bool:
    # Some builds give a commit, not a release, in answer to --version.
    check = f"import sys; sys.exit(int(sys.implementation.version < {VERSION}))"
    try:
        subprocess.run([program, "-c", check], capture_output=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return False
    return True


def _install(prefix: Path) -> None:
    import rattler

    async def fetch() -> None:
        packages = await rattler.solve(
            ["conda-forge"],
            [f"micropython {_RELEASE}.*"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(packages, prefix, show_progress=False)

    shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted install left
    try:
        asyncio.run(asyncio.wait_for(fetch(), _INSTALL_TIMEOUT_S))
    except Exception as error:  # rattler's errors share no base class
        cause = (str(error) or "no answer in time").splitlines()[0]
        raise NotwhoError(
            f"MicroPython {_RELEASE} could not be installed from conda-forge ({cause}). "
            f"Put the unix port of MicroPython {_RELEASE} or later on PATH as `micropython`."
        ) from error


if __name__ == "__main__":
    try:
        print(find_micropython())
    except NotwhoError as error:
        sys.exit(f"error: {error}")
