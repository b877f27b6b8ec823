import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

from notwho.trainer import RUCA


def accuracy(codes, labels):
    codes = codes / codes.std()
    return LogisticRegression().fit(codes[:300], labels[:300]).score(codes[300:], labels[300:])


def test_the_privacy_weight_removes_a_linear_leak():
    random = np.random.default_rng(0)
    public, private = random.integers(2, size=(2, 600))
    rows = random.normal(0, 0.3, (600, 4))
    rows[:, 0] += 3 * public + 2 * private
    rows[:, 1] += public + random.normal(0, 0.7, 600)
    rows[:, 2] = 7

    def codes(weight):
        fitted = RUCA(privacy_weight=weight).fit(rows[:300], public[:300], private=private[:300])
        return fitted.transform(rows)

    def with_public(weight):
        return np.column_stack([codes(weight), public])

    assert accuracy(with_public(0), private) > 0.85
    assert accuracy(with_public(1000), private) < 0.58
    assert accuracy(codes(1000), public) > 0.7


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_keeps_scikit_learns_conventions():
    assert check_estimator(RUCA())


@pytest.mark.parametrize(
    ("estimator", "private", "cause"),
    [
        (RUCA(9), None, "n_components"),
        (RUCA(1.5), None, "n_components"),
        (RUCA(privacy_weight=-1), None, "privacy_weight"),
        (RUCA(), [0, 1], "private has shape"),
        (RUCA(), ["anna", None, "ben", "ben"], "missing"),
        (RUCA(), [0, 1, np.nan, 1], "missing"),
        (RUCA(), {"weight": [61.5, 70.2, 80, 55]}, "fractions"),
    ],
)
def test_bad_arguments_are_named(estimator, private, cause):
    with pytest.raises(ValueError, match=cause):
        estimator.fit(np.eye(4), [0, 1, 0, 1], private=private)


def test_a_continuous_target_is_refused():
    with pytest.raises(ValueError, match="continuous"):
        RUCA().fit(np.eye(4), [0.1, 0.2, 0.3, 0.4])
