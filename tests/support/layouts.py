"""Labelled windows with no samples, for attacks on made-up codes."""

import numpy as np

from notwho.trainer.windows import Windows


def layout(people=2, classes=4, count=100, length=2, visits=1):
    """A recording for each person, class and visit, with a hop of one sample."""
    recordings = people * classes * visits
    recording = np.repeat(np.arange(recordings), count)
    start = np.tile(np.arange(count), recordings)
    person, kind = recording % people, recording // people % classes
    windows = Windows(
        channels=(),
        samples=np.empty((0, 0), np.float32),
        length=length,
        files=(),
        fingerprints=(),
        first=recording * (count + length) + start,
        recording=recording,
        stretch=recording,
        start=start,
        public=kind.astype(str),
        private={"person": person.astype(str)},
        test=np.ones(len(start), bool),
    )
    return windows, person, kind
