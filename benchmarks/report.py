"""The table of targets that ends every benchmark."""

import sys
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from notwho.cli.output import print_table


class Target(NamedTuple):
    measure: str
    value: float
    limit: str
    met: bool


def at_least(measure: str, value: float, limit: float) -> Target:
    return Target(measure, value, f">= {limit:,g}", bool(value >= limit))


def at_most(measure: str, value: float, limit: float) -> Target:
    return Target(measure, value, f"<= {limit:,g}", bool(value <= limit))


def finish(targets: Sequence[Target]) -> NoReturn:
    """Print the targets, and exit non-zero if one was missed."""
    print_table(
        ("Measure", "Measured", "Target", ""),
        (
            (measure, f"{value:,.0f}" if value >= 1000 else f"{value:.4g}", limit, outcome)
            for measure, value, limit, met in targets
            for outcome in ["met" if met else "MISSED"]
        ),
    )
    sys.exit(0 if all(target.met for target in targets) else 1)
