"""What a node spends in steady running, in several layouts of its heap."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from rv32.board import Order

from notwho.cli.output import print_table

from .bench import Bench, running
from .models import Shelf
from .scenarios import Scenario

SETTLING_S = 25  # to join, to fill a window, and for UDP to stop asking for addresses
FAULTS = ("fifo_faults", "watchdog_bites", "resets", "sleeps_with_radio_on")
_LAYOUTS = (None, Order.COLLECT, Order.FRAGMENT)  # as booted, collected, and full of holes


@dataclass(frozen=True)
class Steady:
    rates: dict[str, float]  # a second, each in the layout that is worst for it
    heap_kb: float
    machine_code_kb: float
    faults: int


@contextmanager
def settled(scenario: Scenario, shelf: Shelf, elf: Path) -> Iterator[Bench]:
    trained = shelf.trained(scenario.trained)
    trained = replace(trained, model=scenario.adapt(trained.model))
    with running(trained, elf, scenario.provision) as bench:
        bench.run(SETTLING_S)
        scenario.begin(bench)
        yield bench


def measure(bench: Bench, seconds: float) -> Steady:
    worst: Counter[str] = Counter()
    for layout in _LAYOUTS:
        if layout:
            bench.order(layout)
        worst |= bench.run(seconds)
    for _ in range(10):
        bench.order(Order.WEIGH)
        bench.run(1)
    board = bench.board
    faults = sum(board.spent[name] for name in FAULTS) + _unwell(bench)
    rates = Counter({name: count / seconds for name, count in worst.items()})
    return Steady(rates, board.heap_bytes_live / 1024, board.machine_code_bytes / 1024, faults)


def _unwell(bench: Bench) -> int:
    """A node that does not work is cheap, so the host must find every one in order."""
    return sum(node["status"] != "online" for node in bench.host.site.describe()["nodes"])


def print_profile(bench: Bench, seconds: float) -> None:
    bench.order(Order.REPORT_PROFILE)
    bench.board.profile.clear()
    bench.run(seconds)
    bench.order(Order.REPORT_PROFILE)
    rows = sorted(bench.board.profile, key=lambda row: -row[2])
    print_table(
        (
            "Function, with the C that it calls",
            "Calls/s",
            "Instructions/s",
            "A call",
            "Allocations",
        ),
        (
            (
                name.removeprefix("notwho.node."),
                f"{calls / seconds:.1f}",
                f"{instructions / seconds:,.0f}",
                f"{instructions / max(calls, 1):,.0f}",
                allocations or "",
            )
            for name, calls, instructions, allocations in rows
        ),
    )
