"""What a node spends in steady running, in several layouts of its heap."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from rv32.board import Order

from notwho.cli.output import print_table
from notwho.model.senders.table import sender_of

from .bench import QUIET_AFTER_S, Bench, running
from .models import Shelf
from .scenarios import Scenario

SETTLING_S = 25  # to join, to fill a window, and for UDP to stop asking for addresses
_LAYOUTS = (None, Order.COLLECT, Order.FRAGMENT)  # as booted, collected, and full of holes


@dataclass(frozen=True)
class Steady:
    rates: dict[str, float]  # a second, each in the layout that is worst for it
    heap_kb: float
    machine_code_kb: float
    faults: int


def _is_quiet(bench: Bench) -> bool:
    return bool(sender_of(bench.model).check_in_s)


@contextmanager
def settled(scenario: Scenario, shelf: Shelf, elf: Path) -> Iterator[Bench]:
    trained = shelf.trained(scenario.trained)
    trained = replace(trained, model=scenario.adapt(trained.model))
    with running(trained, elf, scenario.provision) as bench:
        bench.run(QUIET_AFTER_S if _is_quiet(bench) else SETTLING_S)
        scenario.begin(bench)
        yield bench


def measure(bench: Bench, seconds: float) -> Steady:
    worst: Counter[str] = Counter()
    for layout in _LAYOUTS:
        if layout:
            bench.order(layout)
        worst |= bench.run(seconds)
    if _is_quiet(bench):  # a call makes keys and a socket, and is not steady running
        worst["allocations"] = worst["allocations_off_air"]
    board = bench.board
    bench.world.before_turn = lambda other: Order.WEIGH if other is board else None
    bench.run(QUIET_AFTER_S if _is_quiet(bench) else 10)
    faults = bench.faults()
    rates = Counter({name: count / seconds for name, count in worst.items()})
    return Steady(rates, board.heap_bytes_live / 1024, board.machine_code_bytes / 1024, faults)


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
