"""Makes a board one node's, and leaves on the laptop what `update` needs to know of it.

`/notwho.owner` on the board names the node, and holds a token that is also in the board's record.
"""

import json
import secrets
from collections.abc import Mapping
from pathlib import Path

from notwho.common.progress import Progress
from notwho.model.site import next_revision
from notwho.node.configuration import CONFIG_FILE

from ..profiles.profile import Profile
from ..provisioning import board_record as records
from ..provisioning.fleet import note_flashed, refresh_shares
from ..provisioning.provision import node_of, site_of
from ..provisioning.workspace import Workspace
from . import install, listing
from .console import Console
from .listing import Bundle

OWNER_FILE = "notwho.owner"
# If the cable is pulled before the switch, the earlier node runs again and must repeat nothing.
_KEPT = ("notwho.boots", "notwho.update", "notwho.crowd")


def read_owner(console: Console) -> tuple[str, str]:
    """The owner and the token. Both are empty on a new board, or one from the first release."""
    owner, _, token = install.read(console, OWNER_FILE).decode(errors="replace").partition(" ")
    return owner, token


class Claim:
    """`found` is what `read_owner` gave."""

    def __init__(self, folder: Path, found: tuple[str, str] = ("", "")) -> None:
        self.folder = folder
        self._site, self._name = site_of(folder), node_of(folder)[1]
        workspace = Workspace(self._site)
        [(site, wearer)] = workspace.select().items()
        keyring = workspace.keyring(site)
        self._owner = records.owner_of(keyring, self._name)
        self._was_anothers = found[0] not in ("", self._owner)
        earlier = records.load_record(self._site, self._name)
        has_state = earlier is not None and found == (self._owner, earlier.token)
        had_board = earlier is not None and earlier.owner == self._owner
        had_board |= wearer is not None and self._name in wearer.flashed
        self._lost_state = had_board and not has_state
        self._token = found[1] if has_state else secrets.token_hex(16)
        last = max(workspace.sites[site].revision, earlier.revision if earlier else 0)
        self._revision = next_revision(last)
        self.owner_mark = f"{self._owner} {self._token}".encode()

    def renews_shares(self, progress: Progress) -> bool:
        """Bring the folder's share of the fleet up to date. Gives whether it has one."""
        has_share = refresh_shares(self.folder, self._name, renew=self._lost_state)
        if has_share and self._lost_state:
            progress(
                f"{self._name}: this board lacks what the node had stored, so it gets new keys for "
                "its crowd. Run `notwho update` on the fleet, to give the others theirs."
            )
        return has_share

    def marks(self, node: Bundle, compiled: Mapping[str, bytes]) -> dict[str, bytes]:
        """The files by which a node knows what it runs."""
        facts = listing.install_facts(listing.parts_of(node.files, node.added), node.ram_kb)
        named = listing.manifest_files(compiled, node.added)
        return {
            listing.LISTING_FILE: named[listing.LISTING_FILE],
            listing.INSTALL_FILE: self._revision.to_bytes(4) + facts,
        }

    def record(self, node: Bundle, profile: Profile, mpy: int) -> None:
        config = json.loads(node.files[CONFIG_FILE])
        parent = config["parent"]
        route = {parent["link_id"]: records.fingerprint(parent["key"])}
        record = records.BoardRecord(
            owner=self._owner,
            token=self._token,
            profile=profile,
            mpy=mpy,
            added=node.added,
            drivers={n: node.files[n].decode("latin-1") for n in node.added if n.endswith(".py")},
            revision=self._revision,
            parts=listing.parts_of(node.files, node.added),
            routes={} if parent.get("one_way") else route,
        )
        if "update_key" in config:  # a folder from the first release has none
            note_flashed(self._site, self._name)
            records.save_record(self._site, self._name, record)

    def take_over(self, console: Console) -> None:
        if self._was_anothers:  # that node's alarms and counts must not become this one's
            for name in console.value("os.listdir('/')", "import os"):
                if name.startswith("notwho.") and name not in _KEPT:
                    install.clear(console, f"/{name}")
        console.write(f"/{OWNER_FILE}", self.owner_mark)
