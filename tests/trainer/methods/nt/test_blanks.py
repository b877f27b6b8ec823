"""Windows whose private label is not known."""

from types import SimpleNamespace

import numpy as np

from notwho.trainer.methods.nt.build import _mates


def test_blanks_are_mates_only_within_a_recording():
    people = np.array(["", "", "", "1", "1", "0"])
    windows = SimpleNamespace(recording=np.array([0, 0, 4, 5, 6, 7]), private={"person": people})
    mates = _mates(windows)["person"]
    assert mates[0] == mates[1] and len(set(mates)) == 4 and list(mates[3:]) == ["1", "1", "0"]
