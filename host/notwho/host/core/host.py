"""The host without its I/O: frames and a time go in, and results collect in `output`."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from notwho.common.errors import NotwhoError
from notwho.node.wire.format import DELIVERED, OUTCOMES, OVERHEAD, PARTIAL, PREFIX_SIZE

from ..events import UNKNOWN
from ..folder import Contents
from .assembly import ACCEPTED, DUPLICATE, LATE, Window
from .fusion import Fuser, Values
from .handlers import MALFORMED, SKIPPED, WRONG_MODEL, handle
from .link import Link
from .output import Held, Output, Port
from .site import LiveSite
from .track import Track

UNKNOWN_LINK = "unknown_link"


class Core:
    def __init__(self, now: float, wall: float) -> None:
        self.output = Output(now, wall)
        self.sites: dict[str, LiveSite] = {}
        # Every frame is counted under exactly one outcome.
        self.counts = dict.fromkeys(
            (ACCEPTED, *OUTCOMES[1:], UNKNOWN_LINK, WRONG_MODEL, LATE, DUPLICATE, SKIPPED), 0
        )
        self._links: dict[bytes, Link] = {}
        self._ready: dict[Track, LiveSite] = {}

    def set_time(self, now: float, wall: float) -> None:
        self.output.now, self.output.wall = now, wall

    def add_site(self, site: LiveSite) -> None:
        self.sites[site.id] = site
        self._route(site)

    def configure(self, site: LiveSite, contents: Contents) -> None:
        self.check_links(contents, site)
        for link in site.links.values():
            del self._links[link.end.link_id]
        site.configure(contents)
        self._route(site)

    def check_links(self, contents: Contents, site: LiveSite | None = None) -> None:
        for node in contents.site.nodes:
            link = self._links.get(bytes.fromhex(node.link_id))
            if link and link.site is not site:
                raise NotwhoError(
                    f"node {node.name} has a link of the site {link.site.name}. Give each site "
                    "once, and provision each on its own instead of copying one."
                )

    def _route(self, site: LiveSite) -> None:
        self._links |= {link.end.link_id: link for link in site.links.values()}

    def receive(self, port: Port, frames: Iterable[tuple[bytes, Any]]) -> None:
        """Take frames, each with the address that it came from."""
        counts, links, output = self.counts, self._links, self.output
        for frame, address in frames:
            link = links.get(frame[1:PREFIX_SIZE])
            if link is None:
                counts[UNKNOWN_LINK if len(frame) >= OVERHEAD else MALFORMED] += 1
                continue
            end = link.end
            outcome = end.receive(frame, len(frame))
            if end.reply is not None:
                output.replies.append((port, address, end.reply))
            if outcome > PARTIAL:
                counts[OUTCOMES[outcome]] += 1
                continue
            link.port, link.address, link.heard = port, address, output.now
            if not link.online:
                link.site.welcome(link)
            if outcome != DELIVERED:
                counts[OUTCOMES[outcome]] += 1
            elif link.one_way:
                output.held.append(Held(link, end.kind, end.payload(), end.fresh))
                continue
            else:
                self._deliver(link, end.kind, end.payload(), end.fresh)
            if link.track.is_padded:
                if end.reply is None:
                    link.site.attend(link)
                    link.answer_padded(len(frame))
            elif end.fresh:
                link.site.attend(link)
        self._decide()

    def release(self, held: Iterable[Held]) -> None:
        for link, kind, payload, fresh in held:
            if self._links.get(link.end.link_id) is link:
                self._deliver(link, kind, payload, fresh)
        self._decide()

    def _deliver(self, link: Link, kind: int, payload: bytes, fresh: bool) -> None:
        if fresh:
            link.site.restart(link)
        self.counts[handle(link, kind, payload)] += 1
        if link.track.assembler.finished:
            self._ready[link.track] = link.site

    def sweep(self, sites: Iterable[LiveSite]) -> None:
        for site in sites:
            site.sweep()
            self._ready |= {
                track: site for track in site.tracks.values() if track.assembler.finished
            }
        self._decide()

    def _decide(self) -> None:
        """Label the finished windows, of all the sites that share a model at once."""
        batches: defaultdict[Fuser, list[tuple[LiveSite, Track, Window, Values]]] = defaultdict(
            list
        )
        for track, site in self._ready.items():
            for window in track.assembler.finished:
                row = track.row(window.parts)
                if track.centre:
                    site.conclude(track, window, row, UNKNOWN)
                else:
                    batches[track.fuser].append((site, track, window, row))
            track.assembler.finished.clear()
        self._ready.clear()
        for fuser, batch in batches.items():
            labels = fuser.label([row for *_, row in batch])
            for (site, track, window, row), label in zip(batch, labels, strict=True):
                site.conclude(track, window, row, label)
