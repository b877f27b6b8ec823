"""The example's README as it is written, and its fall from a virtual board to a real broker."""

import contextlib
import io
import json
import random
import shlex
import shutil
import socket
import subprocess
import sys
import threading
from itertools import pairwise

import pandas as pd
import pytest

from notwho.boards.provisioning.links import Links
from notwho.boards.provisioning.provision import provision
from notwho.common.progress import quiet
from notwho.host.events import Alarm, Summary
from notwho.host.mqtt.broker import parse_broker
from notwho.model.file import load_model
from notwho.model.modes import in_mode
from notwho.node.reports.layout import ALARM_SIZE
from notwho.node.wire.format import OVERHEAD
from notwho.node.wire.layout import STAMP_SIZE
from notwho.rig.bench import start_board
from notwho.rig.replays import replay_of
from notwho.trainer.recordings import read_windows
from tests.host.kit import LOOPBACK, Served
from tests.host.mosquitto import PASSWORD, Mosquitto, Subscriber
from tests.support.boards import notwho
from tests.support.pages import ROOT, code_blocks
from tests.support.ports import reserved_address
from tests.support.waiting import wait_until

TRAINING, *RUNNING = code_blocks("examples/falls/README.md", "sh")
SPEED = 8
ALARM_FRAME = OVERHEAD + STAMP_SIZE + ALARM_SIZE


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The folder after the README's first block, and what its last command printed."""
    folder = tmp_path_factory.mktemp("falls")
    for name in "project.toml", "make_recordings.py":
        shutil.copy(ROOT / "examples" / "falls" / name, folder)
    with contextlib.chdir(folder):
        for program, *arguments in map(shlex.split, TRAINING.splitlines()):
            if program == "python":
                subprocess.run([sys.executable, *arguments], check=True)
            else:
                printed = notwho(*arguments).stdout
    return folder, printed


def test_it_runs_as_written(example, monkeypatch):
    folder, printed = example
    table = pd.read_csv(io.StringIO(printed))
    assert table.alarms_fall.tolist() == [1, 0]
    assert table.total_sitting[1] == pytest.approx(53, abs=5)

    monkeypatch.chdir(folder)
    with reserved_address(socket.SOCK_DGRAM) as (_, port), contextlib.ExitStack() as stack:
        for line in "".join(RUNNING).replace("24690", str(port)).splitlines():
            arguments = shlex.split(line)[1:]
            if arguments[0] not in ("board", "serve"):
                assert notwho(*arguments).exit_code == 0, line
                continue
            command = [sys.executable, "-m", "notwho", *arguments]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            stack.callback(process.terminate)
            first = process.stdout.readline()
        assert json.loads(first)["node"] == "belt"


class LossyNetwork(threading.Thread):
    """Between the board and whichever host runs. It loses a fifth of the frames each way."""

    def __init__(self):
        super().__init__(daemon=True)
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind(LOOPBACK)
        self.socket.settimeout(0.1)
        self.host, self.hosts, self.node = None, set(), None
        self.loses_receipts = False  # all that follows an alarm's frame, until new keys
        self.alarm_frames = self.lost = 0
        self.is_open = True

    def run(self):
        dice, after_alarm = random.Random(0), False
        with self.socket:
            while self.is_open:
                try:
                    frame, origin = self.socket.recvfrom(2048)
                except (TimeoutError, ConnectionError):
                    continue
                if origin in self.hosts:
                    target = None if self.loses_receipts and after_alarm else self.node
                else:
                    self.node, target = origin, self.host
                    after_alarm = len(frame) == ALARM_FRAME or (after_alarm and frame[0] == 0x10)
                    self.alarm_frames += len(frame) == ALARM_FRAME
                if dice.random() < 0.2:
                    self.lost += 1
                elif target:
                    self.socket.sendto(frame, target)

    def close(self):
        self.is_open = False
        self.join()


def test_a_fall_crosses_loss_and_a_restart_to_a_broker_and_is_stored_once(example, tmp_path):
    model = in_mode(load_model(example[0] / "belt.notwho"), "summary", period_s=40)
    windows = read_windows(example[0] / "data" / "one_fall.csv", model)
    site, lap_s = tmp_path / "site", len(windows) / SPEED
    with contextlib.ExitStack() as stack:
        broker = Mosquitto(tmp_path, stack.enter_context(reserved_address(socket.SOCK_STREAM))[1])
        broker.start()
        stack.callback(broker.stop)
        subscriber, network = Subscriber(broker), LossyNetwork()
        network.start()
        stack.callback(network.close)

        @contextlib.contextmanager
        def serving():
            mqtt = parse_broker(broker.url, PASSWORD, broker.certificate)
            with Served(site / "host", mqtt=mqtt, speed=SPEED) as host:
                network.hosts.add(host.udp_addresses[0])
                network.host = host.udp_addresses[0]
                yield host
                network.host = None

        def published():
            messages = list(subscriber.messages)
            return [json.loads(text) for topic, text in messages if topic.endswith("/alarm")]

        provision(model, site, Links(host="{}:{}".format(*network.socket.getsockname())))
        replay, source = replay_of(model, model.nodes[0], [windows], SPEED), site / "nodes" / "belt"
        network.loses_receipts = True
        with serving() as host:
            start_board(stack, model, source, tmp_path / "board", replay, quiet, virtual=True)
            fall = wait_until(lambda: host.seen(Alarm))[0]
            wait_until(published)
        network.loses_receipts, repeats = False, network.alarm_frames
        with serving() as host:
            # Alarms go first, so a summary shows that the repeated one has had its receipt.
            wait_until(lambda: host.seen(Summary))
            assert fall.id not in [alarm.id for alarm in host.seen(Alarm)]
            host.give_feedback(fall, True)
            told = {fall.id, *(alarm.id for alarm in host.seen(Alarm))}
            wait_until(lambda: told <= {message["id"] for message in published()})
        messages = [message for message in published() if message["id"] == fall.id]

    assert network.alarm_frames > repeats
    assert network.lost
    assert [message["details"] for message in messages] == [{"event": "fall"}]
    stored = pd.read_csv(io.StringIO(notwho("export", site / "host", "--table", "alarms").stdout))
    assert stored.verdict[stored.id == fall.id].tolist() == [True]
    # The recording repeats, with one fall in each lap.
    times = sorted(pd.to_datetime(stored.time, format="ISO8601"))
    assert all((b - a).total_seconds() > lap_s / 2 for a, b in pairwise(times))
