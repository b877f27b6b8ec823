from pathlib import Path
from typing import Annotated

import typer

from ..output import progress


def command(
    folder: Annotated[Path, typer.Argument(help="SITE/nodes/NAME, from `notwho provision`.")],
    board: Annotated[str, typer.Option(help="esp32, esp32-s3, esp32-c3, virtual or a TOML file.")],
    port: Annotated[str, typer.Option(help="The board's serial port.")],
    image: Annotated[
        Path | None, typer.Option(help="First erase the chip and write this MicroPython image.")
    ] = None,
    driver: Annotated[
        list[Path] | None, typer.Option(help="Your own sensor_NAME.py. May be repeated.")
    ] = None,
    replay: Annotated[
        list[Path] | None,
        typer.Option(help="Play this recording in place of the sensors. May be repeated."),
    ] = None,
) -> None:
    """Install a node on a board through mpremote, and self-test it there."""
    from notwho.boards.flashing.flash import bundle, flash, read_drivers
    from notwho.boards.flashing.image import write_image
    from notwho.boards.profiles.profile import load_profile
    from notwho.node.replay import REPLAY_FILE

    profile = load_profile(board)
    extra = read_drivers(driver or [])
    if replay:
        from notwho.rig.replays import replay_of_files

        extra[REPLAY_FILE] = replay_of_files(folder, replay)
    node = bundle(folder, profile, extra)
    if image:
        write_image(image, profile, port, progress)
    flash(node, profile, port, progress)
    print(f"{node.name}: installed on {port}; self-test passed")
