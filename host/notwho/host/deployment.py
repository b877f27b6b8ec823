"""Brings a site's or a fleet's changes into the folder that a host serves, in a safe order."""

import shutil
from contextlib import suppress
from pathlib import Path

from notwho.common.errors import NotwhoError
from notwho.common.files import write_atomic
from notwho.model.site import load_fleet, save_fleet, save_site

from . import revocations
from .folder import Listing, read_listing, read_newest
from .layout import NESTED, copies_of, index_of, served_folder
from .revocations import Revocations
from .storage import place

_PARTS = ("models", "audits", "updates")


def deploy(source: Path, target: Path) -> list[str]:
    """Gives what the user should know, a line each. Nothing is written before all is checked."""
    outer, target = served_folder(source), served_folder(target)
    is_nested = outer == target
    if is_nested and len(copies_of(target)) == 1:
        raise NotwhoError(f"{source}: is the folder itself, and a host follows that as it is.")
    listing = read_listing(target / NESTED) if is_nested else read_newest(outer)
    if listing.fault:
        raise listing.fault
    known = _known_at(target, listing)
    if known.is_newer_than(listing.revocations):
        raise NotwhoError(
            f"{source}: is older than what {target} has had. Deploy the newest copy, or run "
            "`notwho provision` on this one again."
        )
    known = known.joined(listing.revocations)
    _make_folder(target)
    _copy_files(listing.folder, target)
    lines = _write_index(listing, known, target)
    _remember(target, known)
    for old in (target / "updates").glob("*"):
        if not (listing.folder / "updates" / old.name).exists():
            old.unlink()
    if len(copies_of(target)) > 1:
        _remove_copy(target / NESTED)
    return [*lines, f"{target} is up to date. A host that serves it follows within seconds."]


def _known_at(target: Path, listing: Listing) -> Revocations:
    known = revocations.load(place.history_folder(target))
    if target.exists() and not target.is_dir():
        raise NotwhoError(f"{target}: is a file. Name the folder that the host serves.")
    if not index_of(target).exists():
        own = ("enrolled-", ".", "serve.lock", place.FILE_NAME, place.REVOCATIONS_FILE, *_PARTS)
        if others := [file for file in target.glob("*") if not file.name.startswith(own)]:
            raise NotwhoError(
                f"{target}: is no site's folder, and holds {others[0].name}. "
                f"Name a new folder, such as {target / 'home'}."
            )
        return known
    try:
        present = read_newest(target)
    except NotwhoError:  # half copied, which deploying mends
        return known
    if present.id != listing.id:
        raise NotwhoError(f"{target}: holds another site, {present.name}. Name a new folder.")
    return known.joined(present.revocations)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        place.make_like_owner(folder, folder.parent)


def _copy_files(source: Path, target: Path) -> None:
    """Classes that were enrolled on the host are replaced only by a later enrolment."""
    paths = [file for part in _PARTS for file in (source / part).glob("[!.]*") if file.is_file()]
    for path in *paths, *source.glob("enrolled-*.json"):
        copy, content = target / path.relative_to(source), path.read_bytes()
        if copy.exists() and (
            copy.read_bytes() == content
            or (path.parent == source and copy.stat().st_mtime >= path.stat().st_mtime)
        ):
            continue
        _make_folder(copy.parent)
        write_atomic(copy, content, private=True)
        place.give_to_owner(copy, target)


def _write_index(listing: Listing, known: Revocations, target: Path) -> list[str]:
    checked = [known.enforce(contents.site) for contents in listing.sites]
    sites = tuple(site for site, _ in checked)
    if listing.is_fleet:
        save_fleet(target, load_fleet(listing.folder).model_copy(update={"sites": sites}))
    else:
        save_site(target, sites[0])
    place.give_to_owner(index_of(target), target)
    return [
        f"warning: {name} of {site.name} was revoked on the host, and stays so. "
        "Revoke it on the laptop too."
        for site, names in checked
        for name in names
    ]


def _remember(folder: Path, known: Revocations) -> None:
    history = place.history_folder(folder)
    place.make_like_owner(history, folder)
    revocations.save(history, known)


def remember_revocations(folder: Path) -> None:
    """For a host that is stopped, and may next see an older copy of its folder."""
    folder = served_folder(folder)
    if (place.history_folder(folder) / place.FILE_NAME).exists():
        _remember(folder, read_newest(folder).revocations)


def _remove_copy(folder: Path) -> None:
    """Only what the laptop wrote: a history in it stays."""
    index_of(folder).unlink()
    for part in _PARTS:
        shutil.rmtree(folder / part, ignore_errors=True)
    with suppress(OSError):
        folder.rmdir()
