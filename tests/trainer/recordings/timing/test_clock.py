"""Clocks in every form, resampling, gaps, joins and units."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from notwho.common.errors import NotwhoError
from notwho.common.units import conversion
from tests.support.recordings import SIGNAL, assert_clean, lines, read, save, text

EPOCH = 1_710_460_799  # a second before midnight, 14 March 2024


def dated(layout):
    return lambda t: format(datetime(2024, 3, 14, 23, 59, 59) + timedelta(seconds=t), layout)


def write(path, seconds, **columns):
    table = np.column_stack([seconds, *columns.values()])
    np.savetxt(path, table, "%.6f", ",", header=",".join(["time (s)", *columns]), comments="")
    return path


CLOCKS = {
    "s": ("time", "{:.2f}".format),
    "ms": ("millis", lambda t: f"{t * 1e3 + 77:.0f}"),
    "unnamed ms": ("t", lambda t: f"{t * 1e3:.0f}"),
    "us since boot": ("timestamp", lambda t: f"{t * 1e6 + 2e9:.0f}"),
    "ns since boot": ("timestamp", lambda t: f"{t * 1e9 + 1.7e12:.0f}"),
    "µs in the header": ("Zeit [µs]", lambda t: f"{t * 1e6:.0f}"),
    "epoch s": ("ts", lambda t: f"{EPOCH + t:.3f}"),
    "epoch ms": ("timestamp", lambda t: f"{(EPOCH + t) * 1e3:.0f}"),
    "epoch ns": ("time", lambda t: f"{EPOCH * 10**9 + round(t * 1e9)}"),
    "spreadsheet days": ("time", lambda t: f"{45365.5 + t / 86400:.10f}"),
    "ISO": ("when", dated("%Y-%m-%dT%H:%M:%S.%f+01:00")),
    "whole seconds": ("time", dated("%Y-%m-%d %H:%M:%S")),
    "date and time": ("Date,Time", dated("%d.%m.%Y,%H:%M:%S.%f")),
    "American": ("Date,Time", dated("%m/%d/%Y,%I:%M:%S.%f %p")),
    "counted date": ("Date,Time", lambda t: f"{45365 + (t >= 1)}," + dated("%H:%M:%S.%f")(t)),
    "past midnight": ("time", lambda t: dated("%H:%M:%S:%f")(t)[:-3]),
    "no zeros": ("time", lambda t: f"2024-3-1 9:5:{int(t)}:{round(t % 1 * 1e3)}"),
    "minutes": ("time", lambda t: f"07:{t:05.2f}"),
    "calendar": ("year,month,day,hour,minute,second", dated("%Y,%m,%d,%H,%M,%S.%f")),
    "sec and nanosec": ("sec,nanosec", lambda t: f"{EPOCH + int(t)},{t % 1 * 1e9:.0f}"),
    "several": ("date,elapsed (s)", lambda t: f"{dated('%Y-%m-%d %H:%M')(t)},{t}"),
}


@pytest.mark.parametrize("name", CLOCKS)
def test_a_clock_gives_the_rate_and_keeps_the_rows(tmp_path, name):
    header, time = CLOCKS[name]
    recording = read(save(tmp_path / "a.csv", text(f"{header},ax,ay,az", lines(time=time))))
    assert_clean(recording)
    (clock,) = recording.clocks.values()
    assert clock.rate_hz == pytest.approx(50, rel=1e-3)


def test_newest_first(tmp_path):
    assert_clean(read(save(tmp_path / "a.csv", text("time,ax,ay,az", lines(time=str)[::-1]))))


@pytest.mark.parametrize(
    ("time", "cause", "remedy"),
    [
        (lambda t: f"{t * 50:.0f}", "read.time = false", {"time": False}),
        (lambda t: f"{t * 1e4:.0f}", "read.time_unit", {"time_unit": "100 us"}),
        (lambda t: "0", "never moves", {"time": False}),
        (dated("%Y%m%d-%Hh%M:%S.%f"), "time_format", {"time_format": "%Y%m%d-%Hh%M:%S.%f"}),
        (
            lambda t: f"0{3 + (t >= 1)}/04/2024 {dated('%H:%M:%S.%f')(t)}",
            "read.day_first",
            {"day_first": True},
        ),
    ],
)
def test_a_doubtful_clock_names_its_setting(tmp_path, time, cause, remedy):
    path = save(tmp_path / "a.csv", text("time,ax,ay,az", lines(time=time)))
    with pytest.raises(NotwhoError, match=cause):
        read(path)
    assert_clean(read(path, **remedy))


def test_a_channel_named_t_is_no_clock(tmp_path):
    assert_clean(read(save(tmp_path / "a.csv", text("t,h,p", lines())), ["t", "h", "p"]))


def test_downsampling_keeps_the_slow_and_does_not_alias_the_fast(tmp_path):
    seconds = np.arange(2000) / 208
    slow, fast = np.sin(2 * np.pi * 3 * seconds), np.sin(2 * np.pi * 48 * seconds)
    recording = read(write(tmp_path / "a.csv", seconds, x=9.8 + slow + fast), ["x"])
    expected = 9.8 + np.sin(2 * np.pi * 3 * np.arange(len(recording.samples)) / 50)
    assert np.abs(recording.samples[10:-10, 0] - expected[10:-10]).max() < 0.03
    unfiltered = np.interp(recording.seconds, seconds, 9.8 + slow + fast)
    assert np.abs(unfiltered - expected).max() > 0.5


def test_uneven_and_disordered_rows_are_put_on_the_grid(tmp_path):
    seconds = np.cumsum(np.random.default_rng(1).uniform(0.004, 0.036, 500))
    seconds[[100, 101]] = seconds[[101, 100]]
    recording = read(write(tmp_path / "a.csv", seconds, x=np.sin(6 * seconds)), ["x"])
    np.testing.assert_allclose(np.diff(recording.seconds), 0.02)
    np.testing.assert_allclose(recording.samples[:, 0], np.sin(6 * recording.seconds), atol=0.01)


@pytest.mark.parametrize("burst", [2, 4, 10])
def test_rows_stamped_as_their_packet_arrives(tmp_path, burst):
    rows = np.arange(600)
    arrivals = rows // burst * burst / 50 + rows % burst * 2e-4
    recording = read(write(tmp_path / "a.csv", arrivals, x=np.sin(rows)), ["x"])
    assert len(recording.stretches) == 1
    np.testing.assert_allclose(recording.samples[:590, 0], np.sin(rows[:590]), atol=0.02)


@pytest.mark.parametrize("size", [10, 25, 100])
@pytest.mark.parametrize("apart", [0, 2e-5])
def test_late_packets_keep_their_pace_and_a_lost_one_is_a_gap(tmp_path, size, apart):
    rows = np.delete(np.arange(60 * size), np.s_[30 * size : 31 * size])
    delays = np.random.default_rng(0).uniform(0, 0.3, 60)
    arrivals = (rows // size + delays[rows // size]) * size / 50 + rows % size * apart
    content = text("timestamp,x", map("{:.6f},{}".format, EPOCH + arrivals, rows))
    recording = read(save(tmp_path / "a.csv", content), ["x"])
    assert len(recording.stretches) == 2
    for first, end in recording.stretches:
        np.testing.assert_allclose(np.diff(recording.samples[first:end, 0]), 1, atol=0.1)
    assert len(recording.notices) == (apart > 0 and size >= 20)


@pytest.mark.parametrize(("max_gap_s", "rate_hz", "stretches"), [(1, 50, 1), (0.1, 1000, 12)])
def test_the_longest_gap_tells_packets_from_bursts(tmp_path, max_gap_s, rate_hz, stretches):
    rows = np.arange(300)
    path = write(tmp_path / "a.csv", rows // 25 / 2 + rows % 25 / 1000, x=rows)
    assert "read.max_gap_s" in read(path, ["x"]).notices[0]
    recording = read(path, ["x"], rate_hz, max_gap_s=max_gap_s)
    assert (len(recording.stretches), recording.notices) == (stretches, [])
    assert recording.samples.ravel().tolist() == rows.tolist()


@pytest.mark.parametrize("jump", [0.5, 1e7, -1.3])
def test_a_pause_or_a_restart_is_a_gap(tmp_path, jump):
    rows = lines(time=lambda t: f"{t + 5 + jump * (t >= 1.4):.2f}")
    recording = read(save(tmp_path / "a.csv", text("time,ax,ay,az", rows)))
    assert recording.stretches.tolist() == [[0, 70], [70, 120]]
    np.testing.assert_allclose(recording.samples, SIGNAL, rtol=1e-6)


def test_a_packet_counter_shows_lost_rows(tmp_path):
    rows = lines(time=lambda t: str((round(t * 50) + 230 + 9 * (t >= 1.4)) % 256))
    recording = read(save(tmp_path / "a.csv", text("Counter,ax,ay,az", rows)))
    assert recording.stretches.tolist() == [[0, 70], [70, 120]]


def test_files_are_joined_by_time_where_all_have_samples(tmp_path):
    fast, slow = np.arange(1000) / 100, np.r_[2.003:5:0.1, 7.003:12:0.1]
    write(tmp_path / "torso.csv", fast, x=fast)
    write(tmp_path / "arm.csv", slow, x=slow)
    recording = read(tmp_path, ["torso_x", "arm_x"])
    np.testing.assert_allclose(*recording.samples.T, atol=0.01)
    ends = recording.samples[recording.stretches - [0, 1], 0]
    np.testing.assert_allclose(ends, [[2, 4.9], [7, 9.98]], atol=0.02)

    write(tmp_path / "arm.csv", slow + EPOCH, x=slow)
    with pytest.raises(NotwhoError, match="no time in common"):
        read(tmp_path, ["torso_x", "arm_x"])


def test_sensors_that_take_turns_in_one_file_are_told_apart(tmp_path):
    rows = [
        f"{n / 50},{kind},{n * sign}" for n in range(99) for kind, sign in [("A", 1), ("G", -1)]
    ]
    path = save(tmp_path / "a.csv", text("time,Sensor,x", rows))
    assert read(path, ["a_x", "g_x"]).samples.tolist() == [[n, -n] for n in range(99)]
    with pytest.raises(NotwhoError, match="fits both 'A/x' and 'G/x'"):
        read(path, ["x"])


def test_a_slow_sensor_in_a_shared_table(tmp_path):
    rows = [f"{n / 50},{n},{'' if n % 10 else n}" for n in range(301)]
    recording = read(save(tmp_path / "a.csv", text("time,x,lux", rows)), ["x", "lux"])
    np.testing.assert_allclose(recording.samples.T, [range(301)] * 2, atol=1e-3)
    assert recording.notices == []


@pytest.mark.parametrize(
    ("header", "channel", "factor"),
    [
        ("ax (g),ay [G],az_g", {"unit": "m/s²"}, 9.80665),
        ("ax_ms2,ay_mps2,az (m/s/s)", {"unit": "g"}, 1 / 9.80665),
        ("ax,ay,az\nmg,mg,mg", {"unit": "g", "recorded_unit": "m/s2"}, 1e-3),
        ("ax (LSB),ay,az", {"unit": "g", "recorded_unit": "0.061 mg"}, 0.061e-3),
        ("ax (°/s),ay_dps,az in deg/s", {"unit": "rad/s"}, np.pi / 180),
    ],
)
def test_units_are_converted(tmp_path, header, channel, factor):
    recording = read(save(tmp_path / "a.csv", text(header, lines())), channel=channel)
    np.testing.assert_allclose(recording.samples, SIGNAL * factor, rtol=1e-6)


def test_unlike_units_are_refused(tmp_path):
    with pytest.raises(NotwhoError, match="'deg/s' cannot be converted to 'g'"):
        read(save(tmp_path / "a.csv", text("ax (deg/s),ay,az", lines())), channel={"unit": "g"})
    scale, offset = conversion("°F", "K")
    assert 212 * scale + offset == pytest.approx(373.15)
