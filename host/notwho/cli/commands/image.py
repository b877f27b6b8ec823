from pathlib import Path
from typing import Annotated

import typer

from ..output import progress


def command(
    file: Annotated[Path, typer.Argument(help="The chip's .bin file from micropython.org.")],
    board: Annotated[str, typer.Option(help="esp32, esp32-s3, esp32-c3 or a TOML file.")],
    port: Annotated[str, typer.Option(help="The board's serial port.")],
) -> None:
    """Erase a chip and write MicroPython to it, through esptool."""
    from notwho.boards.flashing.image import write_image
    from notwho.boards.profiles.profile import load_profile

    port = write_image(file, load_profile(board), port, progress)
    print(f"MicroPython is on {port}")
