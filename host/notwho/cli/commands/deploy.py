"""`notwho deploy`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    source: Annotated[Path, typer.Argument(metavar="SITE/host", help="Or FLEET/host.")],
    target: Annotated[Path, typer.Argument(metavar="FOLDER", help="What the host serves.")],
) -> None:
    """Bring a site's changes into the folder that a host serves, even while it runs."""
    from notwho.host.deployment import deploy

    print(*deploy(source, target), sep="\n")
