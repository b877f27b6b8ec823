"""The usual sender: a code for each window."""

from collections.abc import Collection, Mapping

import numpy as np

from .. import twin
from ..parts import Integers
from ..schema import Node
from .base import Sender, Values


class CodeSender(Sender):
    name = "codes"

    def value_names(self, node: Node) -> list[str]:
        return [str(at) for at in range(node.code.size)]

    def rows(self, own: Mapping[str, Integers], silent: Collection[str]) -> dict[str, Values]:
        outputs = twin.run(self.model, own, silent)
        return {name: output.code.astype(np.float64) for name, output in outputs.items()}

    def read(self, node: Node, body: bytes) -> Values | None:
        values = node.code.unpack(body)
        return None if values is None else values.astype(np.float64)

    def longest(self, node: Node) -> int:
        return node.code.byte_count
