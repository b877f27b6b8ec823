from pathlib import Path
from typing import Annotated

import typer

from notwho.common.errors import NotwhoError

from ..output import progress


def command(
    project: Annotated[Path, typer.Argument(help="The project's TOML file.")],
    board: Annotated[str, typer.Option(help="esp32, esp32-s3, esp32-c3 or a TOML file.")],
    port: Annotated[
        list[str], typer.Option(help="The USB console. With several nodes, NODE=PORT for each.")
    ],
    label: Annotated[
        list[str] | None, typer.Option(help="NAME=VALUE for each label, and perhaps split=test.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0, max=1e9, help="How long to record.")] = 60,
    driver: Annotated[
        list[Path] | None, typer.Option(help="Your own sensor_NAME.py. May be repeated.")
    ] = None,
) -> None:
    """Take a labelled recording from a board's sensors, and add it to the project."""
    from notwho.boards.flashing.flash import read_drivers
    from notwho.boards.profiles.profile import load_profile
    from notwho.rig.record import record
    from notwho.trainer.project.schema import load_project

    loaded = load_project(project)
    nodes = [name for name, node in loaded.nodes.items() if node.channels]
    ports = _pairs("--port", [p if "=" in p else f"{nodes[0]}={p}" for p in port])
    if sorted(ports) != sorted(nodes):
        raise NotwhoError(f"--port: give NODE=PORT for each of {', '.join(nodes)}.")
    labels, drivers = _pairs("--label", label or []), read_drivers(driver or [])
    print(record(loaded, ports, load_profile(board), labels, seconds, drivers, progress))


def _pairs(option: str, given: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for pair in given:
        name, _, value = (part.strip() for part in pair.partition("="))
        if not name or not value or name in pairs:
            raise NotwhoError(f"{option} {pair}: write NAME=VALUE, once for each name.")
        pairs[name] = value
    return pairs
