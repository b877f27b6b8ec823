"""Correlations in viper. `plain.pairs` says what each kernel does."""

import micropython


@micropython.viper
def centre(
    mean: int, shift: int, at: ptr16, centred: ptr32, features: ptr32, ring: ptr16, layout: ptr32
):
    signals = layout[1]
    window = layout[2]
    for signal in range(signals):
        mean = features[signal]
        reach = (mean - features[signals + signal]) | (features[signals * 2 + signal] - mean)
        shift = 0
        while reach >> shift > 511:
            shift += 1
        at = ptr16((signal * window * 2 + layout[3]) * 2 + int(ring))
        to = ptr32(((window + 31) >> 5) * signal * 128 + int(centred))
        end = (window >> 3) * 16 + int(at)
        while int(at) != end:
            to[0] = (at[0] - mean) >> shift
            to[1] = (at[1] - mean) >> shift
            to[2] = (at[2] - mean) >> shift
            to[3] = (at[3] - mean) >> shift
            to[4] = (at[4] - mean) >> shift
            to[5] = (at[5] - mean) >> shift
            to[6] = (at[6] - mean) >> shift
            to[7] = (at[7] - mean) >> shift
            at = ptr16(int(at) + 16)
            to = ptr32(int(to) + 32)
        for index in range(window & 7):
            to[index] = (at[index] - mean) >> shift


@micropython.viper
def products(one: ptr32, total: int, other: ptr32, sums: ptr32, centred: ptr32, layout: ptr32):
    # Only the low 32 bits of a product are kept, so the signs of the loads do not matter.
    stride = ((layout[2] + 31) >> 5) * 128
    for first in range(layout[1]):
        other = centred
        for _ in range(first + 1):
            one = ptr32(uint(centred) + uint(first * stride))
            end = uint(one) + uint(stride)
            total = 0
            while uint(one) != end:
                total = one[0] * other[0] + total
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
                total = one[31] * other[31] + total
                one = ptr32(uint(one) + 128)
                other = ptr32(uint(other) + 128)
            sums[0] = total
            sums = ptr32(uint(sums) + 4)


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
