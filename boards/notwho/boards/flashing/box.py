"""Flashes a box of boards, one after another, and works out which becomes whose."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..profiles.profile import Profile
from ..provisioning import board_record as records
from ..provisioning.workspace import Workspace
from .claim import read_owner
from .console import open_console


@dataclass(frozen=True)
class Place:
    """A node that needs a board."""

    label: str
    folder: Path


class Box:
    """`waiting` holds the nodes that have no board yet, in order; or all, if wearers are named."""

    def __init__(self, path: Path, wearers: Sequence[str] = ()) -> None:
        workspace = Workspace(path)
        self._is_chosen = bool(wearers or workspace.named_wearer)
        self._owners: dict[str, Place] = {}
        self._done: set[Place] = set()
        self.waiting: list[Place] = []
        for owner, place, has_board in _places(workspace, wearers):
            self._owners[owner] = place
            if self._is_chosen or not has_board:
                self.waiting.append(place)

    def owner_on(self, port: str, profile: Profile) -> Place | None:
        """A board that is one of these nodes' already stays that node's."""
        with open_console(port, profile.line) as console:
            return self._owners.get(read_owner(console)[0])

    def is_done(self, place: Place) -> bool:
        return place in self._done

    def finish(self, place: Place) -> None:
        self._done.add(place)
        self.waiting = [other for other in self.waiting if other != place]


def _places(workspace: Workspace, wearers: Sequence[str]) -> Iterator[tuple[str, Place, bool]]:
    for site, wearer in workspace.select(wearers).items():
        keyring = workspace.keyring(site)
        for node in workspace.sites[site].nodes:
            if not node.revoked:
                label = f"{wearer.label}, {node.name}" if wearer else node.name
                has_board = records.current_record(site, keyring, node.name) is not None
                place = Place(label, site / "nodes" / node.name)
                yield records.owner_of(keyring, node.name), place, has_board
