from notwho.trainer.audit.attacks.trial import Attack, Luck
from notwho.trainer.audit.finding import judge


def test_a_measured_leak_that_may_be_luck_is_not_called_absent():
    def outcome(attack, low):
        interval = low, attack + 0.07
        return judge([Attack("parts", 1, 0.25, 0.25, attack, *interval, 0.25, 200, "", {})]).outcome

    assert outcome(0.27, 0.20) == "no leak found"
    assert outcome(0.31, 0.24) == "cannot tell"
    assert outcome(0.31, 0.26) == "leaks"


SINGLE = Attack("parts", 1, 0.25, 0.25, 0.27, 0.23, 0.31, 0.25, 800, "", {})


def watched(attack, floor, people, luck):
    return Attack("parts", 500, 0.25, floor, attack, 0, 1, floor, people, "", {}, luck=Luck(*luck))


def test_a_large_unproven_leak_after_long_watching_is_not_called_absent():
    assert judge([SINGLE, watched(0.3, 0.3, 4, (0.5, 0.5))]).outcome == "no leak found"
    outcome, reason = judge([SINGLE, watched(0.75, 0.32, 4, (0.01, 0.2))])
    assert outcome == "cannot tell" and "75%" in reason


def test_an_attacker_who_only_reaches_a_high_floor_is_not_called_harmless():
    assert judge([SINGLE, watched(0.8, 0.8, 12, (0.5, 0.002))]).outcome == "leaks"
    assert judge([SINGLE, watched(0.8, 0.8, 4, (0.5, 0.2))]).outcome == "cannot tell"


def test_a_result_that_is_rare_in_only_one_of_several_tries_is_neither_proof_nor_absence():
    assert judge([SINGLE, watched(0.37, 0.28, 12, (0.01, 0.03))]).outcome == "cannot tell"
    assert judge([SINGLE, watched(0.37, 0.28, 12, (0.01, 0.004))]).outcome == "leaks"


def test_finding_nothing_in_two_people_is_not_called_absent():
    outcome, reason = judge([SINGLE, watched(0.25, 0.25, 2, (1, 1))])
    assert outcome == "cannot tell" and "2 tests" in reason
