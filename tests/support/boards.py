"""Helpers for tests that drive boards."""

import subprocess
import sys
import time


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def mpremote(port, *arguments):
    """What the real command prints."""
    command = [sys.executable, "-m", "mpremote", "connect", port, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=True).stdout
