"""Writes a MicroPython image to a chip through esptool."""

import subprocess
import sys
import time
from pathlib import Path

from notwho.common.errors import NotwhoError
from notwho.common.progress import Progress

from ..profiles.profile import Profile

_TIMEOUT_S = 600
_REAPPEAR_S = 3
_IMAGE_MAGIC = b"\xe9"


def write_image(image: Path, profile: Profile, port: str, progress: Progress) -> None:
    """Erase the whole flash, then write the image."""
    if profile.chip == "virtual":
        raise NotwhoError("A virtual board has MicroPython already. It takes no image.")
    with image.open("rb") as file:
        # The application alone starts the same way, but would not boot from this offset.
        if file.read(1) != _IMAGE_MAGIC or image.suffix == ".app-bin":
            raise NotwhoError(
                f"{image}: is not a whole ESP32 image. Use the .bin file from micropython.org."
            )
    progress(f"erasing the chip and writing {image}")
    esptool = [sys.executable, "-m", "esptool", "--chip", profile.chip, "--port", port]
    write = ["write-flash", "--erase-all", hex(profile.image_offset), str(image.absolute())]
    try:
        done = subprocess.run(
            [*esptool, *write], capture_output=True, text=True, timeout=_TIMEOUT_S, check=False
        )
    except subprocess.TimeoutExpired:
        raise NotwhoError(f"{port}: esptool did not finish. Try another cable.") from None
    if done.returncode:
        said = " ".join((done.stderr or done.stdout).split())[-300:]
        raise NotwhoError(f"{port}: esptool says: {said} Hold BOOT, tap RESET and try again.")
    if profile.console == "usb":  # the port goes away while the chip restarts
        time.sleep(_REAPPEAR_S)
