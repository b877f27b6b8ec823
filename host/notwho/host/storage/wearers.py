"""Which of a database's sites a command means."""

import sqlite3
import unicodedata
from pathlib import Path
from typing import NamedTuple

from notwho.common.errors import NotwhoError

from . import schema

_MOST_NAMED = 10


class Stored(NamedTuple):
    number: int
    id: str | None  # None for the site of format 1
    name: str
    wearer: int


def choose_sites(connection: sqlite3.Connection, path: Path, wearer: str | None) -> list[Stored]:
    """The site that was last served, or a fleet's wearers, with those who have left.

    `wearer` is a name, an id such as w007, or a site's id.
    """
    query = "SELECT number, id, name, wearer FROM sites ORDER BY wearer, number"
    sites = [Stored(*row) for row in connection.execute(query)]
    if wearer is None:
        owner = schema.fact(connection, "owner")
        lone = [site for site in sites if site.id == owner]
        return lone or [site for site in sites if site.wearer] or [Stored(0, None, "", 0)]
    wanted = _plain(wearer)
    wearers = [site for site in sites if site.wearer]
    found = [site for site in sites if site.id == wanted]
    found = found or [site for site in wearers if f"w{site.wearer:03}" == wanted]
    found = found or [site for site in wearers if _plain(site.name) == wanted]
    if not found and not wearers:
        raise NotwhoError(f"{path}: is the history of one site. Leave --wearer out.")
    if len(found) != 1:
        names = ", ".join(f"w{site.wearer:03}" for site in (found or wearers)[:_MOST_NAMED])
        cause = "several wearers called" if found else "no wearer"
        raise NotwhoError(f"{path}: has {cause} {wearer!r}. Give an id, such as {names}.")
    return found


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()
