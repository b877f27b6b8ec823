"""What stands above and around the values: rates, headings, stamps and captures."""

import json

import numpy as np
import pytest

from notwho.common.errors import NotwhoError
from tests.support.recordings import SIGNAL, assert_clean, inspect, lines, read, save, text

CLEAN = text("ax,ay,az", lines())


@pytest.mark.parametrize(
    ("title", "rate_hz"),
    [
        ("Wrist accelerometer, 25Hz", 25),
        ("# logged at 25 Hz Filter off", 25),
        ("Sampling Rate (Hz),25", 25),
        ("Frequency: 25", 25),
        ("ODR=12.5", 12.5),
        ("sample_rate_khz = 1.6", 1600),
        ("Samples per second;25", 25),
        ("Recorded with 25 samples/s", 25),
        ("Sample period: 40 ms", 25),
        ("# interval_ms=40", 25),
        ("Logging Interval (s): 2", 0.5),
        ("dt = 0,04 s", 25),
        ("A reading every 5 minutes", 1 / 300),
        ("Epoch Period (hh:mm:ss) 00:01:00", 1 / 60),
        ("at 30 Hz\nEpoch Period (hh:mm:ss) 00:00:00", 30),
        ("Sample rate: 25 Hz\nLow-pass filter: 10 Hz\nUpload interval: 60 s", 25),
        ("25 Hz, one every 40 ms", 25),
        ("Sampling Interval,40,ms", 25),
        ("# Sampling time: 40 ms", 25),
        ("Frequency\n25", 25),
        ("Abtastrate: 25", 25),
        ("Low-pass filter: 20 Hz", None),
        ("50 Hz notch on", None),
        ("Baud rate: 115200, CPU 240 MHz", None),
        ("CPU frequency: 240 MHz", None),
        ("Recording period: 10 min\nStart Time 09:00:00", None),
    ],
)
def test_a_stated_rate_or_period(tmp_path, title, rate_hz):
    (table,) = inspect(save(tmp_path / "a.csv", f"{title}\n\n{CLEAN}"))
    assert table["stated_rate_hz"] == pytest.approx(rate_hz)


@pytest.mark.parametrize(
    "title", ["# acc 100 Hz, gyro 50 Hz", "# Sampling interval: 20", "# at 1,000 Hz"]
)
def test_an_unclear_rate_is_asked_for_unless_the_rows_tell_the_time(tmp_path, title):
    path = save(tmp_path / "a.csv", f"{title}\n{CLEAN}")
    with pytest.raises(NotwhoError, match=r"read\.rate_hz"):
        read(path)
    assert len(inspect(path, rate_hz=50)) == 1
    assert_clean(read(save(path, text(f"{title}\ntime,ax,ay,az", lines(time=str)))))


def test_a_band_in_a_column_name_is_no_rate(tmp_path):
    (table,) = inspect(save(tmp_path / "a.csv", text("level,power 8 Hz,total", lines())))
    assert table["stated_rate_hz"] is None


@pytest.mark.parametrize(
    "stamp", ["09:00:01.020 > ", "9:00:01.02>", "[09:00:01.020] ", "[2025-05-06 09:00:01.020123] "]
)
@pytest.mark.parametrize("row", ["{},{},{}", "{};{};{}", "{}\t{}\t{}", "ax:{} ay:{} az:{}"])
def test_a_monitors_stamp_takes_no_channel(tmp_path, stamp, row):
    path = save(tmp_path / "a.log", text("", [stamp + row.format(*values) for values in SIGNAL]))
    assert_clean(read(path, columns=["ax", "ay", "az"]))


@pytest.mark.parametrize(
    "stamp",
    ["2025-05-06 09:00:{:02} ", "[{:6}] ", "{}: ", "[09:00:{:02}] ", "IMU: ", "t={} ", "<<- "],
)
@pytest.mark.parametrize("scale", [1, 1000])
def test_any_other_stamp_is_never_passed_in_silence(tmp_path, stamp, scale):
    rows = lines(number=lambda v: f"{v * scale:g}")
    rows = [stamp.format(n // 2) + row for n, row in enumerate(rows)]
    with pytest.raises(NotwhoError, match=r"line 1.*holds a number among other text"):
        inspect(save(tmp_path / "a.log", text("", rows)))
    (table,) = inspect(save(tmp_path / "a.log", text("ax,ay,az", rows)))
    assert "column 'ax'" in table["warnings"][0]


@pytest.mark.parametrize("spelling", ["({})", "{}-"])
def test_an_accountants_negatives_are_named(tmp_path, spelling):
    rows = [f"{n % 7},{spelling.format(n % 3 + 0.5)}" for n in range(30)]
    with pytest.raises(NotwhoError, match="line 2, column 'y'"):
        inspect(save(tmp_path / "a.csv", text("x,y", rows)))


def test_a_stamp_in_a_cell_of_its_own_is_only_no_channel(tmp_path):
    rows = lines(" ", time=lambda t: f"[09:00:{t:06.3f}]")
    assert_clean(read(save(tmp_path / "a.log", text("", rows)), [f"column_{n}" for n in "234"]))


def test_inspect_names_every_column(tmp_path):
    rows = [f"{n},{n * 20},{n // 50},{row}" for n, row in enumerate(lines())]
    (table,) = inspect(save(tmp_path / "a.csv", text("n,millis,uptime (s),ax,ay,az", rows)))
    assert (table["time"]["columns"], table["other_columns"]) == (["millis"], ["n", "uptime"])


@pytest.mark.parametrize(
    "rows",
    [
        ["a,{},{},{}", "battery,3.7"],
        ["Acc X: {}, Y: {}, Z: {}", "Gyro X: 1.5, Y: 2.5, Z: 3.5"],
        ["ax: {} ay: {} az: {}", "ax: {} ay: {} az: {}", "temperature: 21.5"],
        ["{},{},{}", "{},{},{}", "OK,OK,1"],
    ],
)
def test_many_odd_lines_are_not_advised_to_be_skipped(tmp_path, rows):
    content = text("", [row.format(*values) for values in SIGNAL for row in rows])
    with pytest.raises(NotwhoError) as caught:
        inspect(save(tmp_path / "a.txt", content))
    assert "bad_rows" not in str(caught.value)


@pytest.mark.parametrize(
    "word", ["unavailable", "Unknown", "undefined", "--", "?", "<NA>", "\\N", "No data"]
)
def test_words_for_a_missing_value(tmp_path, word):
    rows = [f"{n},{word if n % 9 == 0 else n % 5}" for n in range(40)]
    (table,) = inspect(save(tmp_path / "a.csv", text("time,level", rows)))
    assert (table["rows"], table["channels"][0]["blank"]) == (40, 5)


@pytest.mark.parametrize("ending", ["\n", "\n\n"])
def test_names_over_rows_of_devices_sensors_and_axes(tmp_path, ending):
    header = "left,,,,right,,,\nacc,,gyro,,acc,,gyro,\nx,y,x,y,x,y,x,y\n" + "g,g,d/s,d/s," * 2
    rows = lines(values=np.tile(SIGNAL[:, :2], 4))
    (table,) = inspect(save(tmp_path / "a.csv", text(header[:-1].replace("\n", ending), rows)))
    assert [(channel["name"], channel["unit"]) for channel in table["channels"]] == [
        (f"{side} {sensor} {axis}", unit)
        for side in ("left", "right")
        for sensor, unit in (("acc", "g"), ("gyro", "d/s"))
        for axis in "xy"
    ]


@pytest.mark.parametrize(
    "above", ["Rate,50 Hz\nOwner,Anna\nStart,2025-05-06\n", "Gain,4 x\n# rows\n"]
)
def test_pairs_of_facts_above_rows_with_no_header(tmp_path, above):
    content = text(above, lines(time=lambda t: f"2025-05-06 09:00:{t:06.3f}".replace(".", ":")))
    assert_clean(read(save(tmp_path / "a.csv", content), columns=["t", "ax", "ay", "az"]))


def capture(**changes):
    sensors = [{"name": name, "units": "g"} for name in ("ax", "ay", "az")]
    return {"interval_ms": 20, "sensors": sensors, "values": SIGNAL.tolist()} | changes


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("document", [{"signature": "0", "payload": capture()}, capture()])
def test_a_json_capture(tmp_path, document, indent):
    path = save(tmp_path / "a.json", "\ufeff" + json.dumps(document, indent=indent))
    assert_clean(read(path, channel={"unit": "g"}, separator=";", time_unit="us"))


def test_a_capture_of_one_sensor_and_json_lines(tmp_path):
    one = capture(sensors=[{"name": "mic", "units": "N/A"}], values=list(range(50)))
    assert read(save(tmp_path / "a.json", json.dumps(one)), ["mic"]).samples[-1] == 49
    rows = [json.dumps(dict(zip(("ax", "ay", "az"), row, strict=True))) for row in SIGNAL.tolist()]
    assert_clean(read(save(tmp_path / "a.json", text("", rows))))


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(capture())[:-9],
        json.dumps(capture(interval_ms=0)),
        json.dumps(capture(interval_ms=-20)),
        json.dumps(capture(interval_ms=10**400)),
        json.dumps(capture(values=[])),
        json.dumps(capture(values=[[1, 2]] * 9)),
        json.dumps(capture(values=[[1, 2, 3]] * 9 + [[1, "x", 3], [1, 2, 3]])),
        json.dumps(capture(sensors=3)),
        json.dumps(capture(values=SIGNAL.ravel().tolist())),
        json.dumps(capture(sensors=[{"name": "image"}], values=["Ref-BINARY-image/jpeg"])),
        "[1, 2]",
        "[" * 100_000,
    ],
    ids=range(12),
)
def test_bad_json_is_one_line(tmp_path, content):
    with pytest.raises(NotwhoError, match=r"a\.json: ") as caught:
        read(save(tmp_path / "a.json", content))
    assert "\n" not in str(caught.value) and "header_line = 0" not in str(caught.value)


def test_a_start_and_a_rate_in_rows_of_their_own_are_no_samples(tmp_path):
    above = "1746522000.0,1746522000.0,1746522000.0\n32.0,32.0,32.0"
    with pytest.raises(NotwhoError, match=r"line 1, .*a date.*read.rate_hz"):
        inspect(save(tmp_path / "a.csv", text(above, lines())))
