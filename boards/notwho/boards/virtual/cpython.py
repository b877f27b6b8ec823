"""A provisioned node's own firmware on CPython, for machines that cannot have MicroPython."""

import subprocess
import sys
from pathlib import Path
from typing import Self


class CPythonBoard:
    """Runs `files` from `folder` while its `with` block lasts. It has UDP, and no console link."""

    def __init__(self, folder: Path, files: dict[str, bytes]) -> None:
        self._folder = folder
        self._log = folder / "console.log"
        for name, content in files.items():
            (folder / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            (folder / name).write_bytes(content)

    def __enter__(self) -> Self:
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "main.py"],
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    @property
    def output(self) -> bytes:
        return self._log.read_bytes()[-4096:]
