"""Claims a site's folder and brings the site back as the last host left it."""

import sqlite3
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from notwho.common.errors import NotwhoError

from ..core.alarm_book import REMEMBERED, AlarmBook
from ..core.host import Core
from ..core.site import LiveSite
from ..folder import read_folder
from ..lock import claim
from ..settings import Settings
from ..storage.database import Database, unusable

_FILES_A_SITE = 4  # the lock, and SQLite's three


def allow_files(sites: int) -> None:
    """The usual limit of 1,024 open files, or 256 on macOS, would not do for many sites."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _FILES_A_SITE * sites + 512
        if 0 < soft < wanted:
            with suppress(ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def open_site(
    folder: Path, core: Core, settings: Settings, cleanup: ExitStack
) -> tuple[LiveSite, Database]:
    contents = read_folder(folder)
    if contents.fault:
        raise contents.fault
    site_id = contents.site.id
    if site_id in core.sites:
        raise NotwhoError(
            f"{folder}: this site was given twice, or is a copy of another. "
            "Provision each site on its own."
        )
    core.check_links(contents)
    cleanup.callback(claim(folder).release)
    database = Database(folder, site_id)
    cleanup.callback(database.close)
    try:
        latest, unsent = database.latest_alarms(REMEMBERED), database.unsent_verdicts()
        alarms = AlarmBook(site_id, core.output, latest, unsent)
        site = LiveSite(contents, settings, core.output, alarms, database.replay_states())
    except (sqlite3.Error, ValueError) as error:
        raise unusable(database.path, error) from error
    core.add_site(site)
    return site, database
