"""The whole node, as shipped, on an emulated 32-bit chip: from the sensor's bus to the host.

    python benchmarks/whole_node.py --data DIR [--models DIR] [--only NAME ...] [--profile]

Real: the `.mpy` files that `flash` makes for an ESP32-C3, drivers included; MicroPython's
interpreter, collector, littlefs and RV32 code; and the host's core. qemu counts every instruction.

Stand-ins, whose own work is not counted: the MPU-6050 and the I2C driver, ADC, AES, the flash chip,
the watchdog, light sleep, Wi-Fi, lwIP and ESP-NOW. There is no FreeRTOS and no thread lock, and a
wait in `poll` is one wake-up, where the chip looks again every 10 ms, in C. An instruction is not
a cycle: none of this is a board's timing.
"""

import argparse
import tempfile
from pathlib import Path

from report import Target, at_most, finish
from rv32.build import built
from whole import steady
from whole.models import Shelf
from whole.scenarios import SCENARIOS, Scenario

from notwho.cli.output import print_table, progress

_COLUMNS = {
    "instructions": "Instructions/s",
    "allocations": "Allocations/s",
    "wakes": "Wake-ups/s",
    "aes_blocks": "AES blocks/s",
    "bus_bytes": "Bus bytes/s",
}


def steady_targets(name: str, scenario: Scenario, found: steady.Steady) -> list[Target]:
    limits = {
        "instructions": scenario.instructions,
        "allocations": None if scenario.allocates else 0,
        "wakes": scenario.wakes,
    }
    return [
        *(
            at_most(f"{name}: {_COLUMNS[key].lower()}", found.rates[key], limit)
            for key, limit in limits.items()
            if limit is not None
        ),
        at_most(f"{name}: live heap, KB", found.heap_kb, scenario.heap_kb),
        at_most(f"{name}: lost samples, resets and nodes not online", found.faults, 0),
    ]


def measure_steady(names: list[str], shelf: Shelf, seconds: float) -> list[Target]:
    targets, rows = [], []
    for name in names:
        progress(name)
        with steady.settled(SCENARIOS[name], shelf, built() / "plain.elf") as bench:
            found = steady.measure(bench, seconds)
        targets += steady_targets(name, SCENARIOS[name], found)
        figures = *(found.rates[key] for key in _COLUMNS), found.heap_kb, found.machine_code_kb
        rows.append((name, *(f"{x:,.{0 if x >= 1000 else 1}f}" for x in figures)))
    print_table(("", *_COLUMNS.values(), "Live heap, KB", "Machine code, KB"), rows)
    return targets


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--models", type=Path, help="keeps the trained models, as NAME.notwho")
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--seconds", type=float, default=40, help="in each layout of the heap")
    parser.add_argument("--profile", action="store_true", help="print the cost of each function")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        shelf = Shelf(options.data, options.models or Path(scratch))
        shelf.folder.mkdir(parents=True, exist_ok=True)
        if not options.profile:
            finish(measure_steady(options.only, shelf, options.seconds))
        for name in options.only:
            with steady.settled(SCENARIOS[name], shelf, built() / "profiling.elf") as bench:
                steady.print_profile(bench, options.seconds)


if __name__ == "__main__":
    main()
