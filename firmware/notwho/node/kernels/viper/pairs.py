"""Correlations in viper. `plain.pairs` says what each kernel does."""

import micropython


@micropython.viper
def products(
    one: ptr32, total: int, other: ptr32, sums: ptr32, features: ptr32, ring: ptr16, layout: ptr32
):
    # Only the low 32 bits of a product are kept, so the signs of the loads do not matter.
    signals = layout[1]
    window = layout[2]
    count = signals * (signals + 1) >> 1
    shifts = ptr32(count * 4 + int(sums))
    block = signals * 4 + int(shifts)
    for index in range(count):
        sums[index] = 0
    for signal in range(signals):
        mean = features[signal]
        reach = (mean - features[signals + signal]) | (features[signals * 2 + signal] - mean)
        total = 0
        while reach >> total > 511:
            total += 1
        shifts[signal] = total
    left = window
    while left > 0:
        one = ptr32(block)
        for signal in range(signals):
            at = ptr16((signal * window * 2 + layout[3] + window - left) * 2 + int(ring))
            total = features[signal]
            shift = shifts[signal]
            if left >= 32:
                end = int(one) + 128
                while int(one) != end:
                    one[0] = (at[0] - total) >> shift
                    one[1] = (at[1] - total) >> shift
                    one[2] = (at[2] - total) >> shift
                    one[3] = (at[3] - total) >> shift
                    one[4] = (at[4] - total) >> shift
                    one[5] = (at[5] - total) >> shift
                    one[6] = (at[6] - total) >> shift
                    one[7] = (at[7] - total) >> shift
                    at = ptr16(int(at) + 16)
                    one = ptr32(int(one) + 32)
            else:
                for index in range(32):
                    one[index] = (at[index] - total) >> shift if index < left else 0
                one = ptr32(int(one) + 128)
        left -= 32
        to = sums
        one = ptr32(block)
        end = signals * 128 + block
        while int(one) != end:
            other = ptr32(block - 128)
            while int(other) != int(one):
                other = ptr32(int(other) + 128)
                total = one[0] * other[0] + to[0]
                total = one[1] * other[1] + total
                total = one[2] * other[2] + total
                total = one[3] * other[3] + total
                total = one[4] * other[4] + total
                total = one[5] * other[5] + total
                total = one[6] * other[6] + total
                total = one[7] * other[7] + total
                total = one[8] * other[8] + total
                total = one[9] * other[9] + total
                total = one[10] * other[10] + total
                total = one[11] * other[11] + total
                total = one[12] * other[12] + total
                total = one[13] * other[13] + total
                total = one[14] * other[14] + total
                total = one[15] * other[15] + total
                total = one[16] * other[16] + total
                total = one[17] * other[17] + total
                total = one[18] * other[18] + total
                total = one[19] * other[19] + total
                total = one[20] * other[20] + total
                total = one[21] * other[21] + total
                total = one[22] * other[22] + total
                total = one[23] * other[23] + total
                total = one[24] * other[24] + total
                total = one[25] * other[25] + total
                total = one[26] * other[26] + total
                total = one[27] * other[27] + total
                total = one[28] * other[28] + total
                total = one[29] * other[29] + total
                total = one[30] * other[30] + total
                to[0] = one[31] * other[31] + total
                to = ptr32(int(to) + 4)
            one = ptr32(int(one) + 128)


@micropython.viper
def correlations(
    value: int, bit: int, size: int, features: ptr32, at: int, sums: ptr32, signals: int
):
    sign = 1
    sign <<= 31
    row = 0
    for first in range(signals):
        square = sums[row + first]
        value = 0
        bit = 16384
        while bit:
            value += bit
            if value * value > square:
                value -= bit
            bit >>= 1
        norm = value + 1
        sums[row + first] = norm
        diagonal = 0
        for second in range(first):
            divisor = sums[diagonal] * norm
            diagonal += second + 2
            product = (sums[row + second] ^ sign) - sign
            value = (product >> 31 | 1) * product
            size = 0
            bit = 128
            while bit:
                value += value
                if value >= divisor:
                    value -= divisor
                    size += bit
                bit >>= 1
            features[at] = (product >> 31 | 1) * size
            at += 1
        row += first + 1
