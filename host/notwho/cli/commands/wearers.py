from pathlib import Path
from typing import Annotated

import typer


def command(
    fleet: Annotated[Path, typer.Argument(help="A fleet, from `notwho provision --wearers`.")],
    add: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A new wearer. May be repeated.")
    ] = None,
    rename: Annotated[
        tuple[str, str] | None, typer.Option(metavar="OLD NEW", help="OLD may be an id.")
    ] = None,
    remove: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Delete their keys. May be repeated.")
    ] = None,
    share_names: Annotated[
        bool | None, typer.Option(help="Whether the host is told the wearers' names.")
    ] = None,
) -> None:
    """List a fleet's wearers, or add, rename or remove some."""
    from notwho.boards.provisioning import fleet as fleets
    from notwho.boards.provisioning.board_record import current_record
    from notwho.boards.provisioning.fleet_shares import has_shares
    from notwho.boards.provisioning.workspace import Workspace, deploy_advice
    from notwho.cli.output import print_table

    if remove:
        for wearer in fleets.remove_wearers(fleet, remove):
            print(f"Removed {wearer.label}. Erase their boards, which still hold any Wi-Fi key.")
    if rename:
        fleets.rename_wearer(fleet, *rename)
    if add:
        for wearer in fleets.add_wearers(fleet, add):
            print(f"Added {wearer.label}.")
    if share_names is not None:
        fleets.share_names(fleet, share_names)

    workspace, rows = Workspace(fleet), []
    for wearer in workspace.wearers():
        folder = workspace.folder_of(wearer)
        if site := workspace.sites.get(folder):
            keyring = workspace.keyring(folder)
            nodes = [
                node.name
                + (" (revoked)" if node.revoked else "")
                + (
                    ""
                    if node.revoked or current_record(folder, keyring, node.name)
                    else " (not flashed)"
                )
                for node in site.nodes
            ]
            rows.append((wearer.id, wearer.name or "", site.models[0], ", ".join(nodes)))
    print_table(("Wearer", "Name", "Model", "Nodes"), rows)
    if (add or remove) and any(has_shares(workspace.model(row[2])) for row in rows):
        print(f"Run `notwho update {fleet}`, so that the others learn who is in the crowd.")
    if add or rename or remove or share_names is not None:
        print(deploy_advice(workspace.host))
