"""What is measured. To add a case, add a row."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from notwho.model.schema import Model

from .bench import Bench, provision_site


@dataclass(frozen=True)
class Scenario:
    trained: str  # a project of `models.py`
    heap_kb: int = 95
    instructions: int | None = None  # a second
    wakes: int | None = None
    allocates: bool = False  # true of work that is not steady running, such as an update
    adapt: Callable[[Model], Model] = lambda model: model
    provision: Callable[[Model, Path], Path] = provision_site
    begin: Callable[[Bench], None] = lambda _: None  # once the node has settled


SCENARIOS = {
    "motionsense": Scenario("pocket", heap_kb=75, instructions=1_000_000, wakes=4),
    "head-of-4": Scenario("head", heap_kb=88),
    "head-of-16": Scenario("head16"),
    "events": Scenario("events"),
}
