"""Waiting for another thread or process, on a machine of any speed."""

import time

PATIENCE = 120  # seconds, which only a failing test spends


def wait_until(condition):
    """Gives the condition's first true result."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return result
