"""What the host would receive and decide for recorded windows, computed by the twin."""

import csv
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from notwho.model import twin
from notwho.model.parts import Integers
from notwho.model.schema import Model
from notwho.model.senders.table import sender_of

from .sensing import batches
from .windows import Windows


@dataclass(frozen=True)
class Encoded:
    columns: list[str]
    values: NDArray[np.float64]  # windows by columns, NaN where nothing was sent
    labels: NDArray[np.str_]  # the host's decision on each window alone


def own_outputs(model: Model, windows: Windows) -> dict[str, Integers]:
    """Each node's outputs before any fusion, smoothing or rounding."""
    return {
        node.name: np.concatenate(
            [
                twin.own_outputs(node, node.counts(part.cut([c.name for c in node.channels])))
                for part in batches(windows)
            ]
        )
        for node in model.nodes
    }


def stretches(windows: Windows) -> list[slice]:
    """The runs of windows through which a node keeps its state."""
    breaks = np.flatnonzero(np.diff(windows.stretch) | np.diff(windows.recording)) + 1
    return [slice(begin, end) for begin, end in pairwise([0, *breaks, len(windows)])]


def encode(model: Model, windows: Windows, silent: Collection[str] = ()) -> Encoded:
    """`silent` names nodes that send nothing."""
    sender, own = sender_of(model), own_outputs(model, windows)
    values = np.concatenate(
        [
            sender.sent({name: outputs[run] for name, outputs in own.items()}, silent)
            for run in stretches(windows)
        ]
    )
    labels = [model.label(index) for index in sender.decide(values)]
    return Encoded(sender.columns(), values, np.array(labels, np.str_))


def write_csv(
    stream: TextIO, model: Model, results: Iterable[tuple[str, Windows, Encoded]]
) -> None:
    """The output of `encode` and `simulate`, from each file's name as it was given."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(["file", "start", "label", *sender_of(model).columns()])
    for file, windows, encoded in results:
        for start, label, values in zip(windows.start, encoded.labels, encoded.values, strict=True):
            cells = ("" if np.isnan(value) else int(value) for value in values)
            writer.writerow([file, start, label, *cells])
