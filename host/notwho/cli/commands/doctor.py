from pathlib import Path
from typing import Annotated

import typer

from ..output import progress


def command(
    port: Annotated[str | None, typer.Option(help="Also check the board on this port.")] = None,
    board: Annotated[
        str | None, typer.Option(help="Its profile, if not the one that its chip suggests.")
    ] = None,
    node: Annotated[
        Path | None, typer.Option(help="SITE/nodes/NAME: compare readings with its training data.")
    ] = None,
    driver: Annotated[
        list[Path] | None, typer.Option(help="Your own sensor_NAME.py. May be repeated.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0, max=3600, help="How long to read.")] = 2,
) -> None:
    """Check the laptop and a board at rest, and name the remedy for each fault."""
    from collections.abc import Iterator

    from notwho.boards.flashing.console import open_console
    from notwho.boards.flashing.doctor import Finding, check_board, check_laptop
    from notwho.boards.flashing.flash import read_drivers
    from notwho.boards.profiles.profile import Line, load_profile

    if port is None and (board or node or driver):
        raise typer.BadParameter("name the board's port too", param_hint="--port")
    profile = load_profile(board) if board else None
    drivers = read_drivers(driver or [])

    def findings() -> Iterator[Finding]:
        yield from check_laptop()
        if port:
            with open_console(port, profile.line if profile else Line()) as console:
                yield from check_board(console, profile, node, drivers, seconds, progress)

    faults = 0
    for finding in findings():
        print(f"{finding.level:5} {finding.text}", flush=True)
        faults += finding.level == "fault"
    if faults:
        raise typer.Exit(1)
