from notwho.trainer.audit.trial import Attack
from notwho.trainer.audit.verdict import judge


def test_a_measured_leak_that_may_be_luck_is_not_called_absent():
    def outcome(attack, low):
        interval = low, attack + 0.07
        return judge([Attack("parts", 1, 0.25, 0.25, attack, *interval, 0.25, 200, "", {})]).outcome

    assert outcome(0.27, 0.20) == "no leak found"
    assert outcome(0.31, 0.24) == "cannot tell"
    assert outcome(0.31, 0.26) == "leaks"
