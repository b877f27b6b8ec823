"""The log of dropped frames."""

from notwho.host.throttle import DropReport


def test_drops_are_logged_once_a_minute_with_their_likely_remedy(caplog):
    counts = {"accepted": 0, "unknown_link": 0, "late": 0}
    report = DropReport(counts)
    for count in 2, 3:
        counts.update(dict.fromkeys(counts, count))
        report.check()
    [line] = [text for name, _, text in caplog.record_tuples if name == "notwho.host"]
    assert line.startswith("Frames dropped: 2 unknown link (") and line.endswith("again), 2 late.")
