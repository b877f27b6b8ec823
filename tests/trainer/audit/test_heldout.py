from types import SimpleNamespace

import numpy as np
import pytest

from notwho.common.errors import NotwhoWarning
from notwho.trainer.audit.heldout import raised_floors


def test_a_split_that_ties_people_to_classes_is_warned_of():
    person, activity = np.divmod(np.arange(32), 4)

    def notes(test):
        labels = {"public": activity.astype(str), "private": {"person": person.astype(str)}}
        return raised_floors(SimpleNamespace(path="p.toml"), SimpleNamespace(test=test, **labels))

    assert notes(person < 3) == []
    with pytest.warns(NotwhoWarning, match=r"person away more .*\(50%\) than in all .*\(12%\)"):
        assert len(notes(person % 4 == activity)) == 1
