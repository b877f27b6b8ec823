"""The laptop's folder of a site or of a fleet, so that one command can serve both.

A site is `SITE`. In a fleet each wearer's is `FLEET/wearers/ID`, and all share `FLEET/host`.
"""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from filelock import FileLock

from notwho.common.errors import NotwhoError
from notwho.model import site as sites
from notwho.model.file import load_model
from notwho.model.schema import Model

from .keyring import KEYS_FILE, Keyring, load_keyring
from .wearers import WEARERS_FILE, Register, Wearer, load_register, save_register

# What a system leaves in a folder that looks empty, and the drafts of an interrupted first run.
_LITTER = (".DS_Store", "desktop.ini", "Thumbs.db", "lost+found", ".lock")
_DRAFTS = (f".{KEYS_FILE}.", f".{WEARERS_FILE}.")


def root_of(path: Path) -> Path:
    """The fleet that a wearer's folder lies in; or else the path itself."""
    above = path.resolve().parent
    in_fleet = above.name == "wearers" and (above.parent / WEARERS_FILE).is_file()
    if not in_fleet:
        return path
    return path.parents[1] if path.parent.name == "wearers" else above.parent


class Workspace:
    """`sites` holds the host's part of each site, by the site's folder. `save` writes them."""

    def __init__(self, path: Path) -> None:
        self.root = root = root_of(path)
        self.host = root / "host"
        self.sites: dict[Path, sites.Site] = {}
        self.register: Register | None = None
        self.fleet: sites.Fleet | None = None
        self.named_wearer = None if root == path else path.resolve().name
        self._models: dict[str, Model] = {}
        if (root / sites.SITE_FILE).exists() or sites.is_fleet(root):
            raise NotwhoError(f"{root}: is a site's host folder. Name the folder above it.")
        if root.exists() and not root.is_dir():
            raise NotwhoError(f"{root}: is a file. Name a new folder, or an existing site.")
        if (root / WEARERS_FILE).exists() or sites.is_fleet(self.host):
            self._open_fleet()
        elif (self.host / sites.SITE_FILE).exists():
            self.sites[root] = sites.load_site(self.host)
        self._saved = dict(self.sites)
        self._saved_fleet: sites.Fleet | None = self.fleet

    def _open_fleet(self) -> None:
        self.register = register = load_register(self.root)
        if not sites.is_fleet(self.host):
            return
        self.fleet = sites.load_fleet(self.host)
        if self.fleet.id != register.fleet_id:
            raise NotwhoError(
                f"{self.root}: host/ and {WEARERS_FILE} are of two fleets. Restore one of them."
            )
        by_id = {site.id: site for site in self.fleet.sites}
        self.sites = {
            self.folder_of(w): by_id[w.site_id] for w in register.wearers if w.site_id in by_id
        }

    def check_unused(self) -> None:
        """A new site or fleet needs a folder that holds nothing else."""
        paths = self.root.glob("*")
        if own := sorted(p.name for p in paths if not p.name.startswith(_LITTER + _DRAFTS)):
            raise NotwhoError(
                f"{self.root.resolve()}: is not a site, and holds {own[0]}. "
                f"Name a new or empty folder, such as -o {self.root / 'site'}."
            )

    def folder_of(self, wearer: Wearer) -> Path:
        return self.root / "wearers" / wearer.id

    def wearers(self, names: Sequence[str] = ()) -> list[Wearer]:
        """Those named, by name or id or by the path that was opened; or else all."""
        if self.register is None:
            raise NotwhoError(f"{self.root}: is no fleet, so it has no wearers. Name a fleet.")
        names = [*names, *filter(None, [self.named_wearer])]
        found = {name: self.register.find(name) for name in names}
        for name, wearer in found.items():
            if wearer is None:
                raise NotwhoError(
                    f"{self.root}: has no wearer {name}. `notwho wearers {self.root}` lists them."
                )
        chosen = dict.fromkeys(filter(None, found.values()))
        return list(chosen or self.register.wearers)

    def select(self, names: Sequence[str] = ()) -> dict[Path, Wearer | None]:
        """The folders of the sites that a command is to act on."""
        chosen: dict[Path, Wearer | None] = {self.root: None}
        if self.register or names:
            chosen = {self.folder_of(wearer): wearer for wearer in self.wearers(names)}
        for folder in chosen:
            if folder not in self.sites:
                raise NotwhoError(f"{folder}: is not provisioned. Run `notwho provision` first.")
        return chosen

    def model(self, identity: str) -> Model:
        if identity not in self._models:
            self._models[identity] = load_model(sites.model_path(self.host, identity))
        return self._models[identity]

    def keyring(self, folder: Path) -> Keyring:
        """A site's keys, with what was revoked at the host."""
        keyring, site = load_keyring(folder), self.sites.get(folder)
        if site is None:
            return keyring
        if site.id != keyring.site_id:
            raise NotwhoError(
                f"{folder}: host/ and {KEYS_FILE} are of two sites. Restore one of them."
            )
        revoked = {node.link_id for node in site.nodes if node.revoked}
        for name in {keys.name for keys in keyring.nodes if keys.link_id in revoked}:
            keyring = keyring.revoking(name)
        return keyring

    def set_register(self, register: Register) -> None:
        save_register(self.root, register)
        self.register = register

    def save(self) -> None:
        """Write the host's file, with a new revision for whatever has changed."""
        register = self.register
        for wearer in register.wearers if register else ():
            if register and (site := self.sites.get(self.folder_of(wearer))):
                name = wearer.name if register.share_names and wearer.name else wearer.id
                self.sites[self.folder_of(wearer)] = site.model_copy(update={"name": name})
        for folder, site in self.sites.items():
            if site != self._saved.get(folder):
                revision = sites.next_revision(site.revision)
                self.sites[folder] = site.model_copy(update={"revision": revision})
        self._saved = dict(self.sites)
        if register and self.fleet:
            self._save_fleet(register, self.fleet)
        else:
            sites.save_site(self.host, self.sites[self.root])

    def _save_fleet(self, register: Register, fleet: sites.Fleet) -> None:
        ids = {site.id for site in self.sites.values()}
        numbers = {w.site_id: w.number for w in register.wearers if w.site_id in ids}
        fleet = fleet.model_copy(update={"sites": tuple(self.sites.values()), "wearers": numbers})
        if fleet != self._saved_fleet:
            fleet = fleet.model_copy(update={"revision": sites.next_revision(fleet.revision)})
        self.fleet = self._saved_fleet = fleet
        sites.save_fleet(self.host, fleet)


@contextlib.contextmanager
def changing(path: Path) -> Iterator[Workspace]:
    """One command at a time: of two that crossed, the later could undo a revocation."""
    root = root_of(path)
    is_ours = (root / KEYS_FILE).is_file() or (root / WEARERS_FILE).is_file()
    with FileLock(root / ".lock", mode=0o600) if is_ours else contextlib.nullcontext():
        yield Workspace(path)


def deploy_advice(host: Path) -> str:
    return f"If the host is another computer, copy {host} to it and run `notwho deploy` there."
