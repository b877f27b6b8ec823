"""Workbooks, arrays and exports of several files, and the limits on all of them."""

import datetime
import gzip
import zipfile

import numpy as np
import pytest
import xlsxwriter
from scipy.io import savemat

from notwho.common.errors import NotwhoError
from notwho.trainer.recordings import limits
from tests.support.recordings import NAMES, SECONDS, SIGNAL, assert_clean, lines, read, save, text

COLUMNS = dict(zip(NAMES, SIGNAL.T, strict=True))


def test_workbook_with_a_title_dates_and_other_sheets(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("About").write(0, 0, "Recorded indoors")
        sheet = book.add_worksheet("Data")
        sheet.write(0, 0, "Walk 3")
        sheet.write_row(2, 0, ["When", *NAMES])
        dated = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss.000"})
        for row, values in enumerate(SIGNAL):
            moment = datetime.datetime(2024, 3, 4) + datetime.timedelta(seconds=SECONDS[row])
            sheet.write_datetime(3 + row, 0, moment, dated)
            sheet.write_row(3 + row, 1, values)
    recording = read(tmp_path / "a.xlsx")
    assert_clean(recording)
    assert recording.is_dated


@pytest.mark.parametrize(
    "arrays",
    [
        {**COLUMNS, "t": SECONDS, "gain": np.ones(3)},
        {"a": SIGNAL},
        {"a": SIGNAL.T, "fs": 50},
        {"data": SIGNAL, "channels": np.array(NAMES)},
    ],
    ids=["vectors", "matrix", "transposed", "named"],
)
def test_arrays(tmp_path, arrays):
    np.savez_compressed(tmp_path / "a.npz", **arrays)
    savemat(tmp_path / "a.mat", arrays)
    assert_clean(read(tmp_path / "a.npz"))
    assert_clean(read(tmp_path / "a.mat"))


def test_matlab_structure_with_its_rate(tmp_path):
    savemat(tmp_path / "a.mat", {"imu": {**COLUMNS, "fs": 100}})
    assert len(read(tmp_path / "a.mat").samples) == 60


def test_pickles_are_not_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", ax=np.array([{}, 1], dtype=object))
    with pytest.raises(NotwhoError, match="pickled"):
        read(tmp_path / "a.npz")


def test_a_phone_export_as_folder_zip_or_pattern(tmp_path):
    stamp = lambda t: f"{1_700_000_000_000_000_000 + round(t * 1e9)},{t}"  # noqa: E731
    files = {
        "Accelerometer.csv": text("time,seconds_elapsed,x,y,z", lines(time=stamp)),
        "Gyroscope.csv": text("time,seconds_elapsed,x,y,z", lines(time=stamp, values=-SIGNAL)),
        "Annotation.csv": "",
        "Light.csv": "time,seconds_elapsed,lux\n",
        "Metadata.csv": "version,device name\n3,Pixel 7\n",
    }
    with zipfile.ZipFile(tmp_path / "walk.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
            save(tmp_path / "walk" / name, content)
            save(tmp_path / f"walk [1] {name}", content)
    for name in ("walk", "walk.zip", "walk [1] *.csv"):
        samples = read(tmp_path / name, ["accelerometer_x", "Gyroscope/z"]).samples
        np.testing.assert_allclose(samples, SIGNAL[:, [0, 2]] * [1, -1], rtol=1e-6)
        with pytest.raises(NotwhoError, match="'Accelerometer/x' and 'Gyroscope/x'"):
            read(tmp_path / name, ["x"])


@pytest.mark.parametrize("name", ["a.csv.gz", "a.xlsx", "a.mat", "a.npz", "a.zip"])
def test_a_damaged_file(tmp_path, name):
    content = gzip.compress(text("ax,ay,az", lines()).encode())[:-40]
    with pytest.raises(NotwhoError, match=f"{name}: (is damaged|holds pickled)"):
        read(save(tmp_path / name, content))


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.xlsx", "a.npz", "a.mat"])
def test_a_bomb_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "PACKING_ALLOWANCE", 1 << 16)
    content = b"ax,ay,az\n" + b"0,0,0\n" * 500_000
    if name.endswith(".gz"):
        save(tmp_path / name, gzip.compress(content))
    elif name.endswith(".mat"):
        savemat(tmp_path / name, {"imu": {"a": np.zeros((200_000, 3))}}, do_compression=True)
    else:
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.csv", content)
    with pytest.raises(NotwhoError, match="unpacks to over 100 times"):
        read(tmp_path / name)


def test_other_limits(tmp_path, monkeypatch):
    with pytest.raises(NotwhoError, match="over 1024 columns"):
        read(save(tmp_path / "a.csv", ("1," * 1100 + "\n") * 3))
    with pytest.raises(NotwhoError, match="line of over"):
        read(save(tmp_path / "a.csv", "1" * 100_000))
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet().write(1_000_000, 1000, 1)
    with pytest.raises(NotwhoError, match="cells"):
        read(tmp_path / "a.xlsx")
    monkeypatch.setattr(limits, "FILE_BYTES", 100)
    with pytest.raises(NotwhoError, match="Divide it"):
        read(save(tmp_path / "a.csv", text("ax,ay,az", lines())))
