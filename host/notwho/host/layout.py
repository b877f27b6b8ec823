"""Finds the folder that the host was given, also after `cp -r` has nested a second one in it."""

from pathlib import Path

from notwho.model.site import FLEET_FILE, SITE_FILE, host_folder, is_fleet

NESTED = "host"


def index_of(folder: Path) -> Path:
    """The file that names everything else, and is written last."""
    return folder / (FLEET_FILE if is_fleet(folder) else SITE_FILE)


def served_folder(path: Path) -> Path:
    """`SITE/host`, given that, `SITE`, or a copy that is nested in it."""
    folder = host_folder(path).resolve()
    is_nested = folder.name == NESTED and index_of(folder.parent).is_file()
    return folder.parent if is_nested else folder


def copies_of(folder: Path) -> list[Path]:
    nested = folder / NESTED
    return [folder, nested] if index_of(nested).is_file() else [folder]
