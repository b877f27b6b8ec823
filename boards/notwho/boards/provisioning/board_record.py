"""`SITE/boards/NAME.json`: what `flash` found on a node's board, and what was sent to it since.

The laptop never hears from a node, so this says what the board may hold, not what it does.
"""

import hashlib
import hmac
from pathlib import Path

from pydantic import Field

from notwho.model import site as sites
from notwho.model.site import LinkId, Record, Revision
from notwho.node.wire.format import KEY_SIZE

from ..profiles.profile import Profile
from .keyring import Keyring

_FORMAT = "notwho-board"


class BoardRecord(Record):
    owner: str  # see `owner_of`
    token: str  # also on the board, so that one without its stored state can be told
    profile: Profile
    mpy: int  # sys.implementation._mpy
    added: tuple[str, ...] = ()  # the files that `flash` put beside those of the node's folder
    drivers: dict[str, str] = Field(default_factory=dict)  # their source, which linking needs
    revision: Revision  # of the flash, or of the last update
    parts: dict[str, str]  # a digest of each part of that install
    sealed: tuple[str, ...] = ()  # the names of its last update's files, in the host's folder
    routes: dict[LinkId, str]  # each link to a parent that it may be using, with its key's digest

    def manifest_key(self, update_key: str) -> bytes:
        """Bound to the board, so that one which the node had before can open no later update."""
        mark = f"{self.owner} {self.token}".encode()
        return hmac.digest(bytes.fromhex(update_key), mark, "sha256")[:KEY_SIZE]


def fingerprint(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:16]


def owner_of(keyring: Keyring, name: str) -> str:
    """Names one node of one site, until it is renewed."""
    return fingerprint(keyring.update_keys.get(name, keyring.site_id + name))


def _path(site: Path, name: str) -> Path:
    return site / "boards" / f"{name}.json"


def load_record(site: Path, name: str) -> BoardRecord | None:
    if not _path(site, name).is_file():
        return None
    remedy = "Delete it, and flash that node again."
    return sites.read_record(_path(site, name), BoardRecord, _FORMAT, remedy)


def current_record(site: Path, keyring: Keyring, name: str) -> BoardRecord | None:
    """None too if the node has been renewed since: that board may be in other hands."""
    record = load_record(site, name)
    return record if record and record.owner == owner_of(keyring, name) else None


def save_record(site: Path, name: str, record: BoardRecord) -> None:
    sites.write_record(_path(site, name), record, _FORMAT)
