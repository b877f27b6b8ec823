from dataclasses import replace
from types import SimpleNamespace

import pytest

from notwho.common.errors import NotwhoWarning
from notwho.trainer.audit.heldout import raised_floors
from tests.support.layouts import layout


def test_a_split_that_ties_people_to_classes_is_warned_of():
    windows, person, activity = layout(people=8, count=1)

    def notes(test):
        return raised_floors(SimpleNamespace(path="p.toml"), replace(windows, test=test))

    assert notes(person < 3) == []
    with pytest.warns(NotwhoWarning, match=r"person away more .*\(50%\) than in all .*\(12%\)"):
        assert len(notes(person % 4 == activity)) == 1
