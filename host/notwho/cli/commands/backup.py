"""`notwho backup`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    site: Annotated[Path, typer.Argument(metavar="SITE/host", help="Or FLEET/host.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The file to write.")],
    wearer: Annotated[str | None, typer.Option(help="Only this one of a fleet.")] = None,
) -> None:
    """Copy a host's history into one file, even while the host runs."""
    from notwho.host.backup import backup
    from notwho.host.layout import served_folder

    backup(served_folder(site), output, wearer)
    print(f"Wrote and checked {output}.")
