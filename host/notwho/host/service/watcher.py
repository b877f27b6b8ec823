"""Notices changes to the sites' folders: a new model, a revocation, an enrolled class."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from notwho.common.errors import NotwhoError

from ..core.contents import Contents
from ..core.site import LiveSite
from ..folder import read_folder, signature
from ..live_codes import answer_requests
from ..throttle import Throttle

_POLL_SECONDS = 0.5


class Watcher:
    def __init__(self, apply: Callable[[LiveSite, Contents], None]) -> None:
        self.problems: dict[str, str] = {}
        self._apply = apply
        self._folders: dict[LiveSite, Path] = {}
        self._seen: dict[LiveSite, tuple[object, ...]] = {}
        self._unsettled: set[LiveSite] = set()
        self._throttle = Throttle()

    def watch(self, site: LiveSite, folder: Path) -> None:
        self._folders[site] = folder

    async def run(self) -> None:
        while self._folders:
            # Spread out, so that many sites cause no pause; and slower, so that they cost little.
            pause = max(_POLL_SECONDS / len(self._folders), 0.01)
            for site, folder in self._folders.items():
                await asyncio.sleep(pause)
                seen = signature(folder, map(bytes.hex, site.readers))
                changed = seen != self._seen.get(site)
                # Once more after a change: a second one may have had the same time stamp.
                if changed or site in self._unsettled or site.id in self.problems:
                    self._seen[site] = seen
                    (self._unsettled.add if changed else self._unsettled.discard)(site)
                    await self._reload(site, folder)

    async def _reload(self, site: LiveSite, folder: Path) -> None:
        try:
            contents = await asyncio.to_thread(read_folder, folder)
            if contents.site.id != site.id:
                raise NotwhoError(f"{folder}: now holds another site. Restart the host.")
            self._apply(site, contents)
            if contents.fault:
                raise contents.fault
            self.problems.pop(site.id, None)
        except NotwhoError as error:
            problem = f"The site {site.name} goes on without a change to its folder: {error}"
            self.problems[site.id] = problem
            self._throttle.warn(site.id, problem)
        answer_requests(folder, site.recent)
