"""What `encode` computes, obtained instead from the firmware and the host."""

import itertools
import time
from collections.abc import Sequence

import numpy as np

from notwho.common.progress import Progress
from notwho.model.schema import Model
from notwho.model.senders.received import NO_ALARM, Received
from notwho.trainer.windows import Windows

from .bench import running_site

_REPORT_EVERY_S = 5
_QUICK_BEAT_MS = 10


def simulate(model: Model, recordings: Sequence[Windows], progress: Progress) -> list[Received]:
    """For each recording, what the host received and decided, window by window."""
    if model.link:  # padded links keep their frames, but need not wait between them
        model = model.replace(link=model.link.replace(interval_ms=_QUICK_BEAT_MS))
    total = sum(map(len, recordings))
    detections = []
    with running_site(model, recordings, progress) as bench:
        reported = time.monotonic()
        for window in range(total):
            detections.append(bench.step(window))
            if time.monotonic() - reported > _REPORT_EVERY_S:
                reported = time.monotonic()
                progress(f"window {window + 1:,} of {total:,}")
    values = np.array([detection.values for detection in detections], np.float64)
    labels = np.array([detection.label for detection in detections], np.str_)
    ends = itertools.accumulate(map(len, recordings), initial=0)
    return [
        Received(w.start, values[begin:end], labels[begin:end], np.full(len(w), NO_ALARM))
        for w, (begin, end) in zip(recordings, itertools.pairwise(ends), strict=True)
    ]
