"""Runs the shell blocks of the example's README."""

import json
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from notwho.rig import wrist
from tests.support.boards import notwho
from tests.support.wrists import fewer_wrists

EXAMPLE = Path(__file__).parents[2] / "examples" / "wearable"


@pytest.mark.slow
def test_it_runs_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(wrist, "load_arrays", fewer_wrists)
    with open(shutil.copy(EXAMPLE / "project.toml", tmp_path), "a") as project:
        project.write("[mnpt]\nsteps = 150\n")

    with socket.socket(type=socket.SOCK_DGRAM) as held, ExitStack() as stack:
        held.bind(("127.0.0.1", 0))
        readme = (EXAMPLE / "README.md").read_text().replace("24680", str(held.getsockname()[1]))
        for line in "".join(re.findall(r"```sh\n(.*?)```", readme, re.DOTALL)).splitlines():
            arguments = shlex.split(line)[1:]
            if arguments[0] == "flash":
                held.close()  # only now, or another test could take the port during the training
            if arguments[0] not in ("board", "serve"):
                assert notwho(*arguments).exit_code == 0, line
                continue
            command = [sys.executable, "-m", "notwho", *arguments]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            stack.callback(process.terminate)
            assert process.stdout.readline(), line
        events = map(json.loads, process.stdout)
        assert any(event.get("label") == "pendulum" for event in events)
