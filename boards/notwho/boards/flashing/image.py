"""Writes a MicroPython image to a chip through esptool."""

import subprocess
import sys
import time
from pathlib import Path

from serial.tools import list_ports

from notwho.common.errors import NotwhoError
from notwho.common.progress import Progress

from ..profiles.profile import Profile

_TIMEOUT_S = 600
_RESTART_S = 3
_LOOKS = 30  # for a port that has gone, half a second apart
_IMAGE_MAGIC = b"\xe9"


def write_image(image: Path, profile: Profile, port: str, progress: Progress) -> str:
    """Erase the whole flash, then write the image. Gives the port, whose name may have changed."""
    if profile.chip == "virtual":
        raise NotwhoError("A virtual board has MicroPython already. It takes no image.")
    with image.open("rb") as file:
        # The application alone starts the same way, but would not boot from this offset.
        if file.read(1) != _IMAGE_MAGIC or image.suffix == ".app-bin":
            raise NotwhoError(
                f"{image}: is not a whole ESP32 image. Use the .bin file from micropython.org."
            )
    before = _usb_ports()
    before[port] = before.get(port) or before.get(str(Path(port).resolve()), "")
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
    if profile.console != "usb":
        return port
    time.sleep(_RESTART_S)  # the port goes away while the chip restarts
    if (found := _find_again(port, before)) != port:
        progress(f"the board is now on {found}")
    return found


def _usb_ports() -> dict[str, str]:
    """Each port, and the socket that it is plugged into where the system tells."""
    ports = list_ports.comports()
    return {port.device: (port.location or "").partition(":")[0] for port in ports if port.vid}


def _find_again(port: str, before: dict[str, str]) -> str:
    """On the chip's own USB, MicroPython is another device than the boot loader was."""
    socket = before.get(port)
    for _ in range(_LOOKS):
        now = _usb_ports()
        if port in now or Path(port).exists():
            return port
        # Keys are about to be copied, so it must not be some other board.
        new = [name for name in now.keys() - before.keys() if socket and now[name] == socket]
        if len(new) == 1:
            return new[0]
        time.sleep(0.5)
    others = " or ".join(sorted(now.keys() - before.keys())) or "a port that `notwho doctor` lists"
    raise NotwhoError(
        f"{port}: MicroPython is written, but this port has not come back. Tap RESET, and go on "
        f"with {others}, without the image."
    )
