import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from notwho.trainer import MNPT

QUICK = {"steps": 60}


@parametrize_with_checks([MNPT(layers=(16,), settings=QUICK)])
def test_scikit_learn_accepts_it(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or one of the checks skips itself
    check(estimator)


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    y, person = np.arange(120) % 3, random.integers(2, size=120)
    return random.normal(size=(120, 5)) + 6 * np.eye(3, 5)[y], np.array(["a", "b", "c"])[y], person


@pytest.mark.parametrize("method", ["mnpt", "mnpt-psd"])
def test_it_is_a_step_of_a_pipeline_that_can_be_cloned_and_pickled(table, method):
    X, y, person = table
    pipeline = clone(make_pipeline(MNPT(method), LogisticRegression(C=100)))
    pipeline.fit(X[:80], y[:80], mnpt__private=person[:80])
    restored = pickle.loads(pickle.dumps(pipeline))
    assert restored.score(X[80:], y[80:]) > 0.85
    assert restored[0].score(X[80:], y[80:]) > 0.85


def test_private_labels_may_come_in_any_form(table):
    X, y, person = table
    columns = {"person": person, "late": np.arange(120) > 60}
    codes = [
        MNPT(code_size=2, settings=QUICK).fit(X, y, private=private).transform(X)
        for private in (columns, pd.DataFrame(columns), np.transpose([*columns.values()]), None)
    ]
    assert [np.array_equal(codes[0], other) for other in codes[1:]] == [True, True, False]


def test_windows_go_through_the_front_end_and_keep_more_than_ten_classes_in_order():
    random = np.random.default_rng(0)
    y = np.arange(240) % 12
    X = random.normal(size=(240, 40, 4)) * 0.2
    X += 2 * (y[:, None] >> np.arange(4) & 1)[:, None]
    model = MNPT(vectors=[(0, 1, 2)]).fit(X[:180], y[:180])
    assert model.score(X[180:], y[180:]) > 0.9
    assert model.transform(X).shape == (240, 12)
    with pytest.raises(ValueError, match="rows of shape"):
        model.transform(X[..., :3])


def test_a_few_windows_teach_many_classes_that_differ_in_one_level():
    y = np.arange(360) % 12
    X = np.random.default_rng(0).normal(size=(360, 32, 6)) * 0.3
    X[..., 0] += y[:, None]
    assert MNPT().fit(X[:180], y[:180]).score(X[180:], y[180:]) > 0.9


@pytest.mark.parametrize(
    ("model", "private", "message"),
    [
        (MNPT("other"), None, "no method"),
        (MNPT("mnpt-psd", layers=2), None, "layers"),
        (MNPT("mnpt-psd", code_bits=2), None, "does not round"),
        (MNPT(zeta=2), None, "zeta"),
        (MNPT(code_bits=11), None, "code_bits"),
        (MNPT(settings={"stepz": 1}), None, "stepz"),
        (MNPT(), [1, 2], "each of 120 rows"),
    ],
)
def test_bad_arguments_are_named(table, model, private, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*table[:2], private=private)


@pytest.mark.parametrize("vectors", [3, (0, 1, 2), [(0, 1)], [(0, 1, 3)]])
def test_bad_vectors_are_named(vectors):
    with pytest.raises(ValueError, match="vectors"):
        MNPT(vectors=vectors).fit(np.zeros((4, 8, 3)), [0, 1, 0, 1])
