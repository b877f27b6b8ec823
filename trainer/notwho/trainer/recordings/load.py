"""Windows from a project's recordings, or from one new recording."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from notwho.model.errors import NotwhoError

from ..project import Project, locate
from ..windows import Windows
from .split import hold_out


def load_windows(project: Project) -> Windows:
    listing = pd.read_csv(project.listing, dtype=str)
    data = project.data
    paths = [locate(name, project.listing) for name in listing["file"]]
    labels = [name for name in (data.public, *data.private) if name]
    windows = _cut(paths, project.channel_names, data.window, data.hop, listing, labels)
    found = dict(windows.private)
    public = found.pop(data.public, windows.public)
    windows = Windows(**{**vars(windows), "public": public, "private": found})
    if "split" in listing:
        test = (listing["split"] == "test").to_numpy()[windows.recording]
        return Windows(**{**vars(windows), "test": test})
    return hold_out(windows, data.test_share, found.get(data.hold_out))


def read_windows(path: Path | str, model: Any) -> Windows:
    names = tuple(dict.fromkeys(c.name for node in model.nodes for c in node.channels))
    return _cut([path], names, model.window, model.hop, pd.DataFrame(), [])


def _cut(paths: Any, channels: Any, length: int, hop: int, listing: Any, labels: Any) -> Windows:
    blocks, starts = [], []
    found: dict[str, list[Any]] = {name: [] for name in labels}
    for index, path in enumerate(paths):
        table = pd.read_csv(path)
        if len(table) < length:
            raise NotwhoError(f"{path}: is shorter than a window of {length} samples.")
        blocks.append(table[list(channels)].to_numpy(np.float32))
        starts.append(np.arange(0, len(table) - length + 1, hop))
        for name in labels:
            found[name].append(
                np.full(len(starts[-1]), listing[name][index])
                if name in listing
                else table[name].to_numpy().astype(str)[starts[-1] + length // 2]
            )
    recording = np.repeat(np.arange(len(paths)), [len(start) for start in starts])
    start = np.concatenate(starts)
    return Windows(
        channels=channels,
        samples=np.concatenate(blocks),
        length=length,
        files=tuple(map(str, paths)),
        fingerprints=tuple(hashlib.sha256(block.tobytes()).hexdigest()[:16] for block in blocks),
        first=np.cumsum([0, *map(len, blocks)])[recording] + start,
        recording=recording,
        stretch=recording,
        start=start,
        public=np.full(len(start), ""),
        private={name: np.concatenate(parts) for name, parts in found.items()},
        test=np.zeros(len(start), dtype=bool),
    )
