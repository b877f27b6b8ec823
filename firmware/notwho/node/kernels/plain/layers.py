"""Layers, for a port without viper. Arguments named `_` only claim viper's registers."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array


def multiply(
    weights: bytearray, first: int, _b: int, sums: "array", inputs: "array", rows: int, blocks: int
) -> None:
    """sums = weights · inputs. Weights are stored plus 128, by block of 32 inputs, then by row.

    They start at block `first` of the inputs. Unless that is 0, the products are added to `sums`.
    """
    for row in range(rows):
        total = sums[row] if first else 0
        for block in range(blocks):
            skip = 32 * (block * rows + row - block)
            for column in range(32 * block, 32 * block + 32):
                total += (weights[skip + column] - 128) * inputs[32 * first + column]
        sums[row] = total


def scale(_a: int, _b: int, values: "array", scaling: "array", rows: int, limit: int) -> None:
    """Two words a row: the bias; then a 16-bit multiplier, and the shifts before and after it."""
    for row in range(rows):
        packed = scaling[2 * row + 1]
        before, after = packed >> 16 & 255, packed >> 24
        value = max(-65535, min(65535, (values[row] + scaling[2 * row]) >> before))
        value = (value * (packed & 65535) + (1 << after >> 1)) >> after
        values[row] = max(-limit, min(limit, value))


def shrink(values: "array", _a: int, rows: int, low: int, high: int) -> None:
    """Keep what lies outside `low` to `high`: a soft threshold or, with one side open, ReLU."""
    for row in range(rows):
        values[row] -= max(low, min(high, values[row]))


def look_up(values: "array", _a: int, rows: int, table: "array", periodic: int) -> None:
    """A curve from its 257 points, which span one turn, or else -8 to 8."""
    for row in range(rows):
        if periodic:
            place = (values[row] * 10430 >> 12) & 16383
        else:
            place = max(0, min(16383, values[row] + 8192))
        low, high = table[place >> 6], table[(place >> 6) + 1]
        values[row] = low + (((high - low) * (place & 63) + 32) >> 6)
