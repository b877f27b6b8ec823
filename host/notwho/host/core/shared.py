"""What the readers of all a fleet's sites have in common. A lone site has one to itself."""

from collections.abc import Callable, Hashable
from typing import Protocol, TypeVar, cast


class Timed(Protocol):
    def sweep(self) -> None:
        """Act on the passing of time. It is called often, so it must be quick."""


Part = TypeVar("Part", bound=Timed)


class Shared:
    def __init__(self, owner: str) -> None:
        self.id = owner  # of the fleet, or the lone site
        self._parts: dict[Hashable, Timed] = {}

    def part(self, key: Hashable, make: Callable[[], Part]) -> Part:
        """The one object with this key, which the first reader to ask makes."""
        if key not in self._parts:
            self._parts[key] = make()
        return cast(Part, self._parts[key])

    def sweep(self) -> None:
        for part in self._parts.values():
            part.sweep()
