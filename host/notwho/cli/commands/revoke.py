from pathlib import Path
from typing import Annotated

import typer


def command(
    site: Annotated[Path, typer.Argument(help="A site or a fleet; on the host, its host folder.")],
    node: Annotated[
        str | None, typer.Argument(help="The node that was lost. In a fleet, the wearer.")
    ] = None,
    wearer: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Revoke NODE of this wearer, or all their nodes."),
    ] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Every wearer, or every node.")] = False,
) -> None:
    """Shut a node or a wearer out. A running host takes this up without a restart."""
    from notwho.boards.provisioning.revocation import revoke
    from notwho.host.deployment import remember_revocations

    print(*revoke(site, node, wearer or (), everyone=everyone), sep="\n")
    remember_revocations(site)
