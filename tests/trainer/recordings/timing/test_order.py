"""Clocks of doubtful unit, in unusual spellings, and that step back."""

import numpy as np
import pytest

from notwho.common.errors import NotwhoError
from tests.support.recordings import SIGNAL, assert_clean, inspect, lines, read, save, text


def timed(folder, times, heading="time", name="a.csv"):
    rows = [f"{time},{n * n % 97}" for n, time in enumerate(times)]
    return save(folder / name, text(f"{heading},x", rows))


@pytest.mark.parametrize(
    ("first", "step", "rate_hz", "project_hz", "is_dated"),
    [
        (1_200_000_000, 20, 50, 10, False),
        (3_000_000_000, 1000, 1, 1, False),
        (1_750_000_000, 1000, 1000, 1000, False),
        (1_750_000_000_000, 20_000, 50, 50, False),
        (1_750_000_000, 20, 0.05, 0.05, True),
        (1_750_000_000_000, 10, 100, 1, True),
        (0.5, 1 / 1440, 1 / 60, 1 / 60, False),
        (45_000.5, 1 / 24, 1 / 3600, 1 / 3600, True),
    ],
)
def test_the_projects_rate_settles_a_unit(tmp_path, first, step, rate_hz, project_hz, is_dated):
    path = timed(tmp_path, first + step * np.arange(400))
    (clock,) = read(path, ["x"], project_hz).clocks.values()
    assert (clock.rate_hz, clock.is_dated) == (pytest.approx(rate_hz, 1e-4), is_dated)
    assert inspect(path, project_hz)[0]["time"]["guessed"]


@pytest.mark.parametrize(
    ("first", "seconds"), [(0.25, 0.02), (0.25, 1), (0.25, 60), (3, 300), (45_000, 900)]
)
def test_days_are_not_taken_for_seconds(tmp_path, first, seconds):
    days = (first + np.arange(40) * seconds / 86_400).round(10)
    with pytest.raises(NotwhoError, match="days or seconds"):
        inspect(timed(tmp_path, days))
    (table,) = inspect(timed(tmp_path, days, "time (days)"))
    assert table["rate_hz"] == pytest.approx(1 / seconds, 1e-3)


@pytest.mark.parametrize("ticks_hz", [50, 256, 10_000, 25_600, 32_768])
def test_ticks_beside_a_stated_rate(tmp_path, ticks_hz):
    rows = lines(time=lambda t: f"{9000 + t * ticks_hz:.0f}")
    assert_clean(read(save(tmp_path / "a.csv", text("# Sample rate: 50 Hz\nticks,ax,ay,az", rows))))


def test_a_guessed_unit_that_disagrees_with_the_stated_rate(tmp_path):
    path = timed(tmp_path, np.arange(99) * 20, "# Sample rate: 100 Hz\ntime")
    assert "read.time_unit" in read(path, ["x"]).notices[0]


@pytest.mark.parametrize(
    ("zone", "hours"),
    [
        (" PST", -8),
        (" GMT", 0),
        (" (CEST)", 2),
        (" Europe/Berlin", 0),
        (" GMT+2", 2),
        (" UTC-03:30", -3.5),
        (" +0200 CEST", 2),
        ("+02:00[Europe/Berlin]", 2),
    ],
)
def test_zones(tmp_path, zone, hours):
    path = timed(tmp_path, [f"1999-01-01 12:{n:02}:00{zone}" for n in range(30)])
    assert read(path, ["x"], 1 / 60).seconds[0] == 915_192_000 - 3600 * hours


@pytest.mark.parametrize("layout", ["09:00:{:02}.{}", "2025-05-06T09:00:{:02}.{}", "{}.{}"])
@pytest.mark.parametrize("step_ms", [2, 10, 20, 40, 100])
def test_unpadded_milliseconds_are_refused(tmp_path, layout, step_ms):
    times = [layout.format(*divmod(ms, 1000)) for ms in range(7, 5000, step_ms)]
    with pytest.raises(NotwhoError, match=r"goes back.*Pad"):
        inspect(timed(tmp_path, times, "time (s)"))


def test_shuffled_rows_are_refused_but_a_late_packet_is_sorted(tmp_path):
    rows = lines(time=str)
    shuffled = np.random.default_rng(0).permutation(rows)
    with pytest.raises(NotwhoError, match="too often"):
        read(save(tmp_path / "a.csv", text("time,ax,ay,az", shuffled)))
    rows[50:54], rows[80:83] = rows[52:54] + rows[50:52], [*rows[81:83], rows[80]]
    assert_clean(read(save(tmp_path / "a.csv", text("time,ax,ay,az", rows))))


@pytest.mark.parametrize("zones", [["", ""], [",CEST", ",CET"]])
@pytest.mark.parametrize("minutes", [1, 10, 20, 30])
def test_the_hour_that_repeats_keeps_the_files_order(tmp_path, minutes, zones):
    times = [
        f"2025-10-26 {at // 60:02}:{at % 60:02}:00{zone}"
        for zone, hours in zip(zones, ((0, 180), (120, 360)), strict=True)
        for at in range(*hours, minutes)
    ]
    path = timed(tmp_path, times, "time" + ",zone" * ("," in zones[0]))
    recording = read(path, ["x"], 1 / 60 / minutes)
    assert recording.samples.ravel().tolist() == [n * n % 97 for n in range(len(times))]
    assert len(recording.stretches) == 2 and "goes back" in recording.notices[0]


def test_short_trials_that_each_start_at_zero(tmp_path):
    recording = read(timed(tmp_path, np.arange(200) % 25 / 50), ["x"])
    assert len(recording.stretches) == 8 and len(recording.samples) == 200


def test_a_backward_step_in_one_of_two_joined_files_is_a_gap(tmp_path):
    for name, back in (("acc", 0.5), ("gyro", 0)):
        seconds = np.arange(120) / 50 - back * (np.arange(120) >= 70)
        rows = lines(time=lambda t, seconds=seconds: f"{seconds[round(t * 50)]:.2f}")
        save(tmp_path / f"{name}.csv", text("time,x,y,z", rows))
    recording = read(tmp_path, ["acc_x", "gyro_x"])
    assert len(recording.stretches) == 2 and "acc.csv: line 72" in recording.notices[0]
    rows = np.rint(recording.seconds * 50).astype(int)
    expected = np.c_[SIGNAL[rows + 25 * (rows >= 70), 0], SIGNAL[rows, 0]]
    np.testing.assert_allclose(recording.samples, expected, atol=1e-5)


@pytest.mark.parametrize(
    "sides",
    [
        (("2025-10-26 02", "CEST"), ("2025-10-26 02", "CET")),
        (("2025-03-09 01", "EST"), ("2025-03-09 03", "EDT")),
    ],
)
def test_a_zones_name_bridges_the_change_of_clocks(tmp_path, sides):
    times = [f"{hour}:{minute:02}:00 {zone}" for hour, zone in sides for minute in range(60)]
    recording = read(timed(tmp_path, times), ["x"], 1 / 60)
    assert (recording.stretches.tolist(), recording.notices) == ([[0, 120]], [])


@pytest.mark.parametrize("layout", ["09:{:02}:{:02}.{}", "2025-05-06T09:{:02}:{:02}.{}Z"])
@pytest.mark.parametrize(("first", "step_ms"), [(12, 200), (20, 200), (33, 500), (0, 1003)])
def test_slow_unpadded_milliseconds_are_told_from_trimmed_zeros(tmp_path, layout, first, step_ms):
    def spelt(fraction):
        stamps = range(first, first + 100 * step_ms, step_ms)
        times = [layout.format(*divmod(ms // 1000, 60), fraction(ms % 1000)) for ms in stamps]
        return timed(tmp_path, times)

    with pytest.raises(NotwhoError, match="Pad its fractions"):
        inspect(spelt(str))
    (table,) = inspect(spelt(lambda ms: f"{ms:03}".rstrip("0") or "0"))
    assert table["rate_hz"] == pytest.approx(1000 / step_ms, 1e-4)


def test_short_uneven_files_with_trimmed_zeros_are_not_refused(tmp_path):
    for seed in range(40):
        times = np.random.default_rng(seed).uniform(0.5, 1.5, 12).cumsum().round(3)
        assert inspect(timed(tmp_path, times, "time (s)"))[0]["rows"] == 12


def test_ticks_that_look_like_early_dates_are_doubted(tmp_path):
    path = timed(tmp_path, 638_821_188 * 10**9 + 200_000 * np.arange(400))
    assert "read.time_unit" in read(path, ["x"]).notices[0]
