"""Finding a board again after MicroPython has given its USB port another name."""

import subprocess
import time
from types import SimpleNamespace

import pytest
from serial.tools import list_ports

from notwho.boards.flashing.image import write_image
from notwho.boards.profiles.profile import load_profile
from notwho.common.errors import NotwhoError
from notwho.common.progress import quiet

OTHER = {"COM9": "1-4"}


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Its arguments are the ports at each look: before esptool runs, and then after."""
    (file := tmp_path / "micropython.bin").write_bytes(b"\xe9")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: SimpleNamespace(returncode=0))
    monkeypatch.setattr(time, "sleep", lambda _: None)

    def run(*looks):
        waiting = list(looks)

        def comports():
            ports = waiting.pop(0) if waiting else looks[-1]
            return [SimpleNamespace(device=n, location=at, vid=0x303A) for n, at in ports.items()]

        monkeypatch.setattr(list_ports, "comports", comports)
        return write_image(file, load_profile("esp32-s3"), "COM3", quiet)

    return run


@pytest.mark.parametrize("name", ["COM3", "COM4"])
def test_the_board_is_found_in_the_same_socket(write, name):
    assert write(OTHER | {"COM3": "1-2:x.0"}, OTHER, OTHER, OTHER | {name: "1-2"}) == name


@pytest.mark.parametrize(
    ("after", "remedy"), [({}, "`notwho doctor` lists"), ({"COM5": "1-3"}, "go on with COM5")]
)
def test_no_other_board_is_taken_for_it(write, after, remedy):
    with pytest.raises(NotwhoError, match=f"has not come back.*{remedy}"):
        write(OTHER | {"COM3": "1-2"}, OTHER | after)
