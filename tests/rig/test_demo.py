import json
import signal
import subprocess
import sys
import urllib.request

import numpy as np
import pytest

from notwho.model.errors import NotwhoError
from notwho.rig import wrist
from tests.support.boards import wait_until

# The whole command, but on four of the people and with fewer training steps.
QUICK_DEMO = """
from notwho.cli.app import main
from notwho.rig import demo, wrist
wrist._PROJECT += "[mnpt]\\nsteps = 150\\n"
wrist._PROJECT = wrist._PROJECT.replace("hop = 64", "hop = 128")
demo._PAUSE_S = 0
def fewer(path, load=wrist.load_arrays):
    study = load(path)
    kept = [at for at, person in enumerate(study["subject"]) if person in (1, 2, 8, 9)]
    part = {key: [study[key][at] for at in kept] for key in ("X", "y", "subject", "side")}
    return study | part | {"X": [samples[:900] for samples in part["X"]]}
wrist.load_arrays = fewer
main()
"""


def test_the_demo_detects_then_serves_its_dashboard(tmp_path):
    command = [sys.executable, "-c", QUICK_DEMO, "demo", "--serve", "--http", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as demo:
        try:
            printed = ""
            while "dashboard" not in (line := demo.stdout.readline()):
                assert line, printed
                printed += line
            assert "All 42 codes from the firmware equal the trainer's" in printed
            assert printed.count("(wrong)") < 21 and "Run leak" in printed

            def site():
                direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                with direct.open(line.split()[4] + "api/sites", timeout=60) as answer:
                    (listed,) = json.load(answer)["sites"]
                with direct.open(f"{line.split()[4]}api/sites/{listed['id']}") as answer:
                    return json.load(answer)

            wait_until(lambda: site()["state"] != "unknown")
            assert set(site()["audit"]["private"]) == {"person", "side"}
        finally:
            demo.send_signal(signal.SIGTERM)
    assert demo.returncode == 0


def test_the_demos_path_imports_nothing_that_windows_lacks():
    check = "import notwho.rig.demo, sys; sys.exit('notwho.boards.virtual' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


class NotAnArray:
    def __reduce__(self):
        return print, ("unpickled",)


def test_the_recordings_pickle_may_name_only_arrays(tmp_path, capsys):
    np.save(tmp_path / "good.npy", np.array({"X": [np.arange(3)]}))
    assert wrist.load_arrays(tmp_path / "good.npy")["X"][0].tolist() == [0, 1, 2]
    np.save(tmp_path / "bad.npy", np.array({"X": NotAnArray()}))
    with pytest.raises(NotwhoError, match=r"builtins\.print"):
        wrist.load_arrays(tmp_path / "bad.npy")
    assert not capsys.readouterr().out
