from notwho.trainer.audit.attacks.trial import Attack
from notwho.trainer.audit.verdict import judge


def test_a_measured_leak_that_may_be_luck_is_not_called_absent():
    def outcome(attack, low):
        interval = low, attack + 0.07
        return judge([Attack("parts", 1, 0.25, 0.25, attack, *interval, 0.25, 200, "", {})]).outcome

    assert outcome(0.27, 0.20) == "no leak found"
    assert outcome(0.31, 0.24) == "cannot tell"
    assert outcome(0.31, 0.26) == "leaks"


def test_a_large_unproven_leak_after_long_watching_is_not_called_absent():
    single = Attack("parts", 1, 0.25, 0.25, 0.27, 0.23, 0.31, 0.25, 800, "", {})
    long = Attack("parts", 532, 0.25, 0.32, 0.75, 0.23, 0.95, 0.32, 4, "", {})
    assert judge([single]).outcome == "no leak found"
    outcome, reason = judge([single, long])
    assert outcome == "cannot tell" and "75%" in reason


def test_an_attacker_who_is_always_right_in_two_tests_is_not_called_harmless():
    single = Attack("parts", 1, 0.5, 0.5, 0.5, 0.4, 0.6, 0.5, 200, "", {})
    guessing = Attack("parts", 100, 0.5, 0.5, 0.5, 0.1, 0.9, 0.5, 2, "", {})
    right = Attack("parts", 100, 0.5, 1.0, 1.0, 0.24, 1.0, 0.5, 2, "", {})
    assert judge([single, guessing]).outcome == "no leak found"
    outcome, reason = judge([single, right])
    assert outcome == "cannot tell" and "2 tests" in reason
