"""What a host remembers of a site's links, so that an older copy of the site lets nobody back in.

A link that was ever revoked stays shut: renewing a node gives it a new one. And a copy with a
lower revision than the highest seen admits only the links that were in force at that one.
"""

from collections.abc import Iterable
from pathlib import Path

from notwho.model.site import LinkId, Record, Site, SiteNode, read_record, write_record

from .storage.place import REVOCATIONS_FILE, give_to_owner

_FORMAT = "notwho-revocations"
_REMEDY = "Check that the site's folder is the newest, and then delete this file."


class Revocations(Record):
    owner: str = ""  # the site or fleet that the revision belongs to
    revision: int = 0
    in_force: frozenset[LinkId] = frozenset()
    revoked: frozenset[LinkId] = frozenset()

    @classmethod
    def shown_by(cls, owner: str, revision: int, sites: Iterable[Site]) -> "Revocations":
        nodes = [node for site in sites for node in (*site.nodes, *site.former)]
        return cls(
            owner=owner,
            revision=revision,
            in_force=frozenset(node.link_id for node in nodes if not node.revoked),
            revoked=frozenset(node.link_id for node in nodes if node.revoked),
        )

    def is_newer_than(self, other: "Revocations") -> bool:
        return self.owner == other.owner and self.revision > other.revision

    def joined(self, later: "Revocations") -> "Revocations":
        newest = self if self.is_newer_than(later) else later
        return newest.model_copy(update={"revoked": self.revoked | later.revoked})

    def enforce(self, site: Site) -> tuple[Site, list[str]]:
        """The site without the links that are not in force, and the names of their nodes."""
        shut: list[str] = []

        def checked(node: SiteNode) -> SiteNode:
            if node.revoked or (node.link_id in self.in_force and node.link_id not in self.revoked):
                return node
            shut.append(node.name)
            return node.model_copy(update={"key": None, "revoked": True})

        links = {
            "nodes": tuple(map(checked, site.nodes)),
            "former": tuple(map(checked, site.former)),
        }
        return (site.model_copy(update=links) if shut else site), list(dict.fromkeys(shut))


def load(history: Path) -> Revocations:
    path = history / REVOCATIONS_FILE
    return read_record(path, Revocations, _FORMAT, _REMEDY) if path.exists() else Revocations()


def save(history: Path, known: Revocations) -> Revocations:
    """Joined with what another command has written. Gives the result."""
    stored = load(history)
    joined = stored.joined(known)
    if joined != stored:
        write_record(history / REVOCATIONS_FILE, joined, _FORMAT)
        give_to_owner(history / REVOCATIONS_FILE, history)
    return joined
