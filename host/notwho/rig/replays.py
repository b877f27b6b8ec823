"""Recorded windows as the counts that a node replays."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from notwho.boards.provisioning.provision import node_of
from notwho.boards.provisioning.replay import replay_bytes
from notwho.model.schema import Model, Node
from notwho.trainer.encoding import stretches
from notwho.trainer.recordings import read_all_windows
from notwho.trainer.windows import Windows


def counts_to_replay(node: Node, recordings: Sequence[Windows]) -> list[NDArray[np.int16]]:
    """An array of samples by channels for each run of windows without a gap."""
    runs = []
    for windows in recordings:
        columns = [windows.channels.index(channel.name) for channel in node.channels]
        for run in stretches(windows):
            first = windows.first[run]
            runs.append(
                node.counts(windows.samples[first[0] : first[-1] + windows.length, columns])
            )
    return runs


def replay_of(
    model: Model, node: Node, recordings: Sequence[Windows], speed: float | None = None
) -> bytes:
    """A node's replay file: stepped, or with `speed` by the clock."""
    places = [
        (int(windows.start[run.start]), _ends_file(windows, run.stop))
        for windows in recordings
        for run in stretches(windows)
    ]
    return replay_bytes(model, counts_to_replay(node, recordings), speed, places=places)


def _ends_file(windows: Windows, stop: int) -> bool:
    return stop == len(windows) or bool(windows.recording[stop] != windows.recording[stop - 1])


def replay_of_files(folder: Path, files: Sequence[Path]) -> bytes:
    """The replay with which a provisioned node plays recordings in real time, round and round."""
    model, name = node_of(folder)
    return replay_of(model, model.node(name), read_all_windows(files, model), speed=1.0)
