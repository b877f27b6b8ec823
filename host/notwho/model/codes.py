"""A code: the few bits that leave a node, and how the receiver reads them."""

from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from .layers import MAX_WIDTH, ONE, VALUE_LIMIT
from .parts import Integers, Part

MAX_CODE_BYTES = 4000  # leaves room for the other fields in a payload of 4 KB
UNSMOOTHED = 256


class Decision(NamedTuple):
    """For each window: the best output, and its lead over the second."""

    decision: Integers
    margin: Integers


class Code(Part):
    """Levels round each output in [-1, 1) to `bits`; a decision names the largest output."""

    kind: Literal["levels", "decision"]
    outputs: int = Field(ge=1, le=MAX_WIDTH)  # of the node's last layer
    bits: int = Field(8, ge=1, le=10)  # of each level
    groups: tuple[NonNegativeInt, ...] = ()  # the symbol for each decision, where some are merged
    smoothing: int = Field(UNSMOOTHED, ge=1, le=UNSMOOTHED)  # weight of the newest window
    hold: int = Field(0, ge=0, le=VALUE_LIMIT)  # the lead that a new decision needs

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.groups and (len(self.groups) != self.outputs or max(self.groups) >= self.outputs):
            raise ValueError("groups must give each output a symbol below the number of outputs")
        if self.byte_count > MAX_CODE_BYTES:
            raise ValueError(f"a code has at most {MAX_CODE_BYTES} bytes")
        return self

    @property
    def size(self) -> int:
        """Values in a frame."""
        return self.outputs if self.kind == "levels" else 1

    @property
    def symbols(self) -> int:
        """How many different numbers one value can be."""
        if self.kind == "levels":
            return 1 << self.bits
        return max(self.groups) + 1 if self.groups else self.outputs

    @property
    def value_bits(self) -> int:
        return max(1, (self.symbols - 1).bit_length())

    @property
    def byte_count(self) -> int:
        return (self.size * self.value_bits + 7) // 8

    @property
    def width(self) -> int:
        """Inputs that the decoded code gives its receiver, not counting the missing flag."""
        return self.outputs if self.kind == "levels" else self.symbols

    def smooth(self, outputs: Integers) -> Integers:
        """A running mean over the consecutive windows of one stretch."""
        if self.smoothing == UNSMOOTHED:
            return outputs
        smooth = outputs.copy()
        for at in range(1, len(smooth)):
            smooth[at] = smooth[at - 1] + ((outputs[at] - smooth[at - 1]) * self.smoothing >> 8)
        return smooth

    def judge(self, scores: Integers) -> Decision:
        """The first of equal scores wins. `hold` makes consecutive windows depend on each other."""
        decision = scores.argmax(axis=1)
        for at in range(1, len(scores) if self.hold else 0):
            if scores[at, decision[at]] - scores[at, decision[at - 1]] < self.hold:
                decision[at] = decision[at - 1]
        ranked = np.sort(scores, axis=1)[:, -2:]
        return Decision(decision, ranked[:, -1] - ranked[:, 0])

    def encode(self, outputs: Integers, decision: Integers) -> Integers:
        """Windows by `size` values, each below `symbols`."""
        if self.kind == "levels":
            return ((outputs + ONE) >> (11 - self.bits)).clip(0, self.symbols - 1)
        return (np.array(self.groups)[decision] if self.groups else decision)[:, None]

    def decode(self, values: Integers) -> Integers:
        """Windows by `width` inputs: the middle of each level, or 1.0 at the symbol."""
        if self.kind == "levels":
            return ((2 * values + 1) << (10 - self.bits)) - ONE
        return np.where(values == np.arange(self.symbols), ONE, 0)

    def pack(self, values: Integers) -> bytes:
        """One window's values, lowest bit first."""
        bits = (np.asarray(values)[:, None] >> np.arange(self.value_bits)) & 1
        return np.packbits(bits.ravel(), bitorder="little").tobytes()

    def unpack(self, packed: bytes) -> Integers | None:
        """One window's values, or None if these bytes are no such code."""
        if len(packed) != self.byte_count:
            return None
        stream = np.unpackbits(np.frombuffer(packed, np.uint8), bitorder="little")
        bits = stream[: self.size * self.value_bits].reshape(self.size, -1)
        values: Integers = bits @ (1 << np.arange(self.value_bits))
        return values if values.max() < self.symbols else None


def flag_missing(inputs: Integers, present: np.typing.NDArray[np.bool_]) -> Integers:
    """What a receiver feeds its layers for one source: the inputs and 0, or zeros and 1.0."""
    return np.column_stack([inputs * present[:, None], ONE * ~present])
