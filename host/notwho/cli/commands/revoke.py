from pathlib import Path
from typing import Annotated

import typer


def command(
    site: Annotated[Path, typer.Argument(help="The site, or on the host its host folder.")],
    node: Annotated[str, typer.Argument(help="The node that was lost.")],
) -> None:
    """Shut a node out. A running host takes this up without a restart."""
    from notwho.boards.provisioning.revocation import revoke

    print(*revoke(site, node), sep="\n")
