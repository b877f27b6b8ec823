import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from notwho.common.errors import NotwhoError

from ..output import print_table, progress

if TYPE_CHECKING:
    from notwho.boards.flashing.box import Box, Place


def command(
    folder: Annotated[
        Path,
        typer.Argument(help="SITE/nodes/NAME; or a site or a fleet, for one board after another."),
    ],
    board: Annotated[str, typer.Option(help="esp32, esp32-s3, esp32-c3, virtual or a TOML file.")],
    port: Annotated[
        list[str], typer.Option(help="The board's serial port. For several boards, repeat it.")
    ],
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
    wearer: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this wearer. May be repeated.")
    ] = None,
) -> None:
    """Install a node on a board through mpremote, and self-test it there."""
    from notwho.boards.flashing.box import Box, Place
    from notwho.boards.flashing.flash import bundle, flash, read_drivers
    from notwho.boards.flashing.image import write_image
    from notwho.boards.profiles.profile import load_profile
    from notwho.boards.provisioning.keyring import KEYS_FILE
    from notwho.boards.provisioning.wearers import WEARERS_FILE
    from notwho.node.replay import REPLAY_FILE

    profile = load_profile(board)
    drivers = read_drivers(driver or [])

    def install(place: Place, port: str) -> None:
        extra = dict(drivers)
        if replay:
            from notwho.rig.replays import replay_of_files

            extra[REPLAY_FILE] = replay_of_files(place.folder, replay)
        node = bundle(place.folder, profile, extra)
        if image:
            port = write_image(image, profile, port, progress)
        flash(node, profile, port, progress)
        print(f"{place.label or node.name}: installed on {port}; self-test passed", flush=True)

    if (folder / KEYS_FILE).exists() or (folder / WEARERS_FILE).exists():
        box = Box(folder, wearer or ())
        _go_through(box, port, install, lambda port: None if image else box.owner_on(port, profile))
    elif len(port) > 1 or wearer:
        raise NotwhoError(f"{folder}: is no site or fleet, so it takes one --port and no --wearer.")
    else:
        install(Place("", folder), port[0])


def _go_through(
    box: "Box",
    ports: list[str],
    install: "Callable[[Place, str], None]",
    owner_on: "Callable[[str], Place | None]",
) -> None:
    """One board's failure does not stop the others."""
    rows, failure = [], None
    for number, port in enumerate(_boards(box, ports), 1):
        try:
            place = owner_on(port)
            if place and box.is_done(place):
                progress(f"{port}: this is still the board of {place.label}.")
                continue
            if not (place := place or next(iter(box.waiting), None)):
                raise NotwhoError(
                    f"{port}: every node has a board. To replace one, name its folder or --wearer."
                )
            install(place, port)
        except NotwhoError as error:
            progress(f"board {number}: {error}")
            failure = error
            continue
        box.finish(place)
        rows.append((number, port, place.label))
    if rows:
        print_table(("Board", "Port", "Is now"), rows)
    if box.waiting:
        print(f"{len(box.waiting)} more to flash, from {box.waiting[0].label}. Run this again.")
    if failure and (box.waiting or not rows):
        raise failure


def _boards(box: "Box", ports: list[str]) -> Iterator[str]:
    """The boards on the given ports; and with one port, as many more as the user plugs in."""
    yield from ports
    while box.waiting and len(ports) == 1:
        progress(f"Plug in the board for {box.waiting[0].label}, and press Enter. Or q to stop.")
        answer = sys.stdin.readline()
        if not answer or answer.strip().lower() == "q":
            return
        yield answer.strip() or ports[0]  # a board may come up under another port's name
