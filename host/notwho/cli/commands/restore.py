"""`notwho restore`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    site: Annotated[Path, typer.Argument(metavar="SITE/host", help="Or FLEET/host.")],
    backup: Annotated[
        Path, typer.Argument(help="A file from `notwho backup`, or a copy of a served folder.")
    ],
    wearer: Annotated[str | None, typer.Option(help="Only this one of a fleet.")] = None,
) -> None:
    """Bring a history back from a backup. Stop the host first."""
    from notwho.host.backup import restore
    from notwho.host.layout import served_folder

    if site.is_file() and backup.is_dir():
        site, backup = backup, site
    restored = restore(served_folder(site), served_folder(backup), wearer)
    print(f"Restored {restored.path}. Every revocation still holds.")
    if restored.earlier:
        print(f"What it replaced is now {restored.earlier}. Delete that when you are sure.")
