"""Files in the shapes of real exports give the right answer, or a refusal that names the cause."""

from pathlib import Path

import numpy as np
import pytest

from notwho.common.errors import NotwhoError
from tests.support.recordings import inspect, ranges, read

FILES = Path(__file__).parents[2] / "fixtures" / "misread"
AXES = [(0.02, 0.05), (-0.11, -0.09), (0.98, 0.996)]


@pytest.mark.parametrize(
    ("name", "step", "expected"),
    [
        (
            "long_history.csv",
            300,
            {"sensor.hall_temperature": (20.5, 20.8), "sensor.hall_humidity": (48, 51)},
        ),
        ("long_fields.csv", 10, {"pressure": (1012, 1012.2), "temperature": (22, 22.4)}),
    ],
)
def test_a_row_for_each_quantity(name, step, expected):
    tables = inspect(FILES / name)
    assert [table["rate_hz"] for table in tables] == pytest.approx([1 / step] * 2, 1e-5)
    assert {key.split("/")[0]: span for key, span in ranges(tables).items()} == expected
    samples = read(FILES / name, list(expected), 1 / step).samples
    assert len(samples) in (11, 12)  # each is stamped at its own moment
    np.testing.assert_allclose(np.c_[samples.min(0), samples.max(0)], list(expected.values()), 0.01)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("long_log.txt", "line 1.*all quantities of a sample on one line"),
        ("three_lines.txt", "line 3.*each whole sample on one line"),
        ("unpadded_ms.csv", "line 7.*goes back.*Pad its fractions"),
        ("sheet_days.csv", "days or seconds.*read.time_unit"),
    ],
)
def test_a_refusal_names_the_cause(name, cause):
    with pytest.raises(NotwhoError, match=cause) as caught:
        inspect(FILES / name)
    assert "bad_rows" not in str(caught.value)


@pytest.mark.parametrize("name", ["long_log.txt", "three_lines.txt"])
def test_skipping_rows_does_not_mix_two_sensors(name):
    with pytest.raises(NotwhoError, match="on one line"):
        inspect(FILES / name, bad_rows="skip")


@pytest.mark.parametrize(
    ("name", "given", "rate_hz", "is_guess"),
    [
        ("fine_ticks.txt", {}, 100, True),
        ("millis_late.csv", {"expected_hz": 50}, 50, True),
        ("millis_late.csv", {}, 0.05, True),
        ("sheet_days.csv", {"expected_hz": 0.5}, 0.5, True),
        ("sheet_days.csv", {"time_unit": "days"}, 0.5, False),
        ("colon_ms.csv", {}, 50, False),
        ("zone_name.csv", {}, 1 / 60, False),
        ("four_header_rows.csv", {}, 64, False),
        ("capture.json", {}, 62.5, False),
    ],
)
def test_the_rate(name, given, rate_hz, is_guess):
    (table,) = inspect(FILES / name, **given)
    assert table["rate_hz"] == pytest.approx(rate_hz, 1e-4)
    assert (table["time"]["guessed"], table["warnings"]) == (is_guess, [])


def test_a_stamp_before_the_values():
    (table,) = inspect(FILES / "stamp_then_values.log")
    assert list(ranges([table]).values()) == AXES and table["layout"]["monitor_stamps"]


def test_a_rate_in_the_title():
    assert inspect(FILES / "rate_in_title.csv")[0]["stated_rate_hz"] == 30
    assert len(read(FILES / "rate_in_title.csv", ["accelerometer_x"], 15).samples) == 15


def test_the_hour_that_repeats():
    recording = read(FILES / "clocks_go_back.csv", ["temperature"], 1 / 900)
    np.testing.assert_allclose(recording.samples.ravel(), 18 + np.arange(20) / 10)
    assert recording.stretches.tolist() == [[0, 8], [8, 20]]
    assert "line 10, column 'time': the time goes back" in recording.notices[0]


def test_a_word_for_a_missing_value():
    (table,) = inspect(FILES / "unavailable.csv")
    assert (table["rows"], table["channels"][0]["blank"]) == (20, 2)


@pytest.mark.parametrize(
    ("name", "column", "rate_hz", "unit", "first", "rows"),
    [
        ("four_header_rows.csv", "Accelerometer X CAL", 64, "cm/s2", 20, 20),
        ("degrees_short.csv", "gx", 50, "mdps", 20, 20),
        ("capture.json", "accX", 62.5, "cm/s2", 20, 12),
    ],
)
def test_names_and_units(name, column, rate_hz, unit, first, rows):
    samples = read(FILES / name, [column], rate_hz, {"unit": unit}).samples
    assert (samples[0, 0], len(samples)) == (pytest.approx(first), rows)
