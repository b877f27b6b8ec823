"""What the senders of `[send]` share: one reporter, which decides and is mostly quiet."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from .. import twin
from ..detectors.gallery import UNKNOWN
from ..parts import Integers
from ..schema import Model, Node
from ..sending import Send
from .base import Sender, Values


class DecidingSender(Sender):
    runs_alone = True  # its radio is off, and its host may be away

    def __init__(self, model: Model, send: Send) -> None:
        super().__init__(model)
        self.send = send
        self.check_in_s = send.check_in_s
        (self.reporter,) = model.reporters
        symbols = np.arange(self.reporter.code.symbols, dtype=np.float64)[:, None]
        self.class_of_symbol = self.detect(symbols)

    def symbols(self, own: Mapping[str, Integers], silent: Collection[str]) -> Integers | None:
        """The codes that `windows` mode would send in one stretch. None if it would send none."""
        output = twin.run(self.model, own, silent).get(self.reporter.name)
        return None if output is None else output.code[:, 0]

    def decisions(self, own: Mapping[str, Integers], silent: Collection[str]) -> Integers:
        """The class of each window of one stretch, or UNKNOWN. These stay on the node."""
        if (symbols := self.symbols(own, silent)) is None:
            return np.full(len(own[self.reporter.name]), UNKNOWN)
        return self.class_of_symbol[symbols]

    def value_names(self, node: Node) -> list[str]:
        return ["0"]

    def rows(self, own: Mapping[str, Integers], silent: Collection[str]) -> dict[str, Values]:
        return {}

    def read(self, node: Node, body: bytes) -> Values | None:
        return None

    def role_config(self, name: str) -> dict[str, Any] | None:
        if name != self.reporter.name:
            return None
        return {"role": self.name, "check_in_s": self.check_in_s}
