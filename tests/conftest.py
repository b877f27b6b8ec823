import os
import signal

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_configure():
    """A background job starts with SIGINT ignored, and its children too. Tests send it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--port", default=None, help="run tests/hil on the board at this port")
    parser.addoption("--board", default="virtual", help="the profile of that board")
    parser.addoption(
        "--rv32", action="store_true", help="run tests/hil and the node's suites on a 32-bit core"
    )


def pytest_ignore_collect(collection_path, config):
    return (collection_path.name == "rv32" and not config.getoption("--rv32")) or None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI a skip is a failure, unless the test needs a physical board."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("physical"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report
