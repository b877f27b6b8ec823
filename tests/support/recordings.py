"""One short signal, to be written in many ways and read back."""

import numpy as np

from notwho.trainer.project.data import ChannelSettings, ReadingRules
from notwho.trainer.recordings.describe import describe, survey
from notwho.trainer.recordings.recording import read_recording

ROWS, RATE_HZ = 120, 50
SIGNAL = np.random.default_rng(0).normal(0, 3, (ROWS, 3)).round(3)
SECONDS = np.arange(ROWS) / RATE_HZ
NAMES = ("ax", "ay", "az")


def lines(separator=",", *, time=None, number=str, values=SIGNAL):
    """The signal's rows as text. `time` gives a row's first cells from its seconds."""
    return [
        separator.join(([time(index / RATE_HZ)] if time else []) + [number(v) for v in row])
        for index, row in enumerate(values.tolist())
    ]


def text(header, rows):
    return "\n".join([*([header] if header else []), *rows]) + "\n"


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(path, names=NAMES, rate_hz=RATE_HZ, channel=None, **settings):
    channels = {name: ChannelSettings(**(channel or {})) for name in names}
    return read_recording(path, channels, rate_hz, ReadingRules(**settings))


def assert_clean(recording):
    np.testing.assert_array_equal(recording.samples, SIGNAL.astype(np.float32))
    assert recording.stretches.tolist() == [[0, ROWS]]
    assert recording.notices == []


def inspect(path, expected_hz=None, **settings):
    """What `notwho inspect --json` says of each table."""
    return describe(survey(path, ReadingRules(**settings), expected_hz))["tables"]


def ranges(tables):
    return {c["name"]: (c["min"], c["max"]) for table in tables for c in table["channels"]}
