"""A small run of benchmarks/whole_node.py, and controls of its meter. They need `--rv32`."""

from contextlib import closing
from pathlib import Path

import pytest

from notwho.model.modes import in_mode
from tests.support.boards import write_recording
from tests.support.models import random_model

CALLS = """import time
def small(a): return a
def large(a, b=0, c=0, d=0, e=0, f=0, g=0, h=0, i=0, j=0, k=0): return a
def call(function, times):
    time.sleep_ms(1)
    for _ in range(times): function(1)
call(small, 0); call(small, 100); call(small, 200); call(large, 100); call(small, 0)
"""


@pytest.fixture
def elf(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from rv32.build import built

    return built() / "plain.elf"


def test_the_meter_counts_instructions_and_call_frames(elf):
    from rv32.board import Board

    turns = []
    with closing(Board(elf, {"main.py": CALLS.encode()})) as board:
        for _ in range(5):
            before = board.spent.copy()
            board.advance(board.time_us)
            turns.append(board.spent - before)
    none, hundred, twice, large = turns[1:]
    assert [turn["allocations"] for turn in (hundred, twice, large)] == [0, 0, 100]
    steps = hundred["instructions"] - none["instructions"]
    assert twice["instructions"] - hundred["instructions"] == pytest.approx(steps, rel=0.05)
    assert 100 < steps / 100 < 2000


@pytest.mark.parametrize("mode", ["windows", "summary"])
def test_a_wearable_allocates_nothing_and_takes_no_more_than_flash_expects(elf, tmp_path, mode):
    from whole import steady
    from whole.bench import QUIET_AFTER_S, running
    from whole.models import Trained

    model = random_model(window=128, hop=32, hidden=(64, 32))
    [node], units = model.nodes, ["g"] * 3 + ["rad/s"] * 3
    channels = [c.replace(unit=unit) for c, unit in zip(node.channels, units, strict=True)]
    model = in_mode(model.replace(nodes=[node.replace(channels=channels)]), mode, period_s=60)
    with running(Trained(model, [write_recording(tmp_path / "a.csv", model, 20)]), elf) as bench:
        bench.run(QUIET_AFTER_S if model.send else steady.SETTLING_S)
        found = steady.measure(bench, seconds=11)
        asleep_s = bench.board.spent["asleep_us"] / 1e6
    assert (found.rates["allocations"], found.faults) == (0, 0)
    assert found.rates["wakes"] <= 4 and found.rates["instructions"] < 1_000_000
    assert found.heap_kb <= found.estimated_kb < found.heap_kb + 8
    assert asleep_s > 80 if model.send else asleep_s == 0
