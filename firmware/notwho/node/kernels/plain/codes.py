"""Codes, for a port without viper."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array

_ONE = 1024


def smooth(state: "array", values: "array", count: int, weight: int) -> None:
    """Move `state` toward `values` by weight / 256."""
    for index in range(count):
        state[index] += (values[index] - state[index]) * weight >> 8


def judge(choice: "array", scores: "array", count: int, hold: int) -> None:
    """choice = the best index, if it leads the last decision by `hold`; its lead over the next."""
    best = 0
    second = scores[0] if count == 1 else -32768
    for index in range(1, count):
        second = max(second, min(scores[index], scores[best]))
        if scores[index] > scores[best]:
            best = index
    if scores[best] - scores[choice[0]] >= hold:
        choice[0] = best
    choice[1] = scores[best] - second


def pack_levels(code: bytearray, values: "array", count: int, bits: int) -> None:
    """Round each value in [-1, 1) to `bits`, and store them lowest bit first."""
    for at in range((count * bits + 7) // 8):
        code[at] = 0
    for index in range(count):
        level = max(0, min((1 << bits) - 1, (values[index] + _ONE) >> (11 - bits)))
        for bit in range(bits):
            at = index * bits + bit
            code[at >> 3] |= (level >> bit & 1) << (at & 7)


def unpack_levels(inputs: "array", first: int, code: bytearray, count: int, bits: int) -> None:
    """The middle of each level."""
    for index in range(count):
        level = 0
        for bit in range(bits):
            at = index * bits + bit
            level |= (code[at >> 3] >> (at & 7) & 1) << bit
        inputs[first + index] = ((2 * level + 1) << (10 - bits)) - _ONE


def place(inputs: "array", first: int, values: "array", count: int, factor: int) -> None:
    """Copy values times `factor`; zero clears."""
    for index in range(count):
        inputs[first + index] = values[index] * factor
