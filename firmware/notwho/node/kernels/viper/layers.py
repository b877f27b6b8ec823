"""Layers in viper. `plain.layers` says what each kernel does.

A 64-bit machine loads a word without its sign and a chip with it. `(word ^ sign) - sign` gives
the same number on both.
"""

import micropython


@micropython.viper
def multiply(w: ptr8, total: int, to: ptr32, sums: ptr32, inputs: ptr32, rows: int, blocks: int):
    # 32 inputs wait in locals while all rows pass. Sums may wrap on the way and still end right.
    end = rows * 4 + int(sums)
    first = total
    inputs = ptr32(total * 128 + int(inputs))
    to = inputs
    total = 0
    for _ in range(blocks * 4):
        total = total + 0 + to[0] + to[1] + to[2] + to[3] + to[4] + to[5] + to[6] + to[7]
        to = ptr32(uint(to) + 32)
    total *= -128  # undoes the offset of the weights
    to = sums
    while int(to) != end:
        to[0] = to[0] + total if first else total
        to = ptr32(uint(to) + 4)
    for _ in range(blocks):
        to = inputs
        x0 = to[0]
        x1 = to[1]
        x2 = to[2]
        x3 = to[3]
        x4 = to[4]
        x5 = to[5]
        x6 = to[6]
        x7 = to[7]
        x8 = to[8]
        x9 = to[9]
        x10 = to[10]
        x11 = to[11]
        x12 = to[12]
        x13 = to[13]
        x14 = to[14]
        x15 = to[15]
        x16 = to[16]
        x17 = to[17]
        x18 = to[18]
        x19 = to[19]
        x20 = to[20]
        x21 = to[21]
        x22 = to[22]
        x23 = to[23]
        x24 = to[24]
        x25 = to[25]
        x26 = to[26]
        x27 = to[27]
        x28 = to[28]
        x29 = to[29]
        x30 = to[30]
        x31 = to[31]
        inputs = ptr32(uint(to) + 128)
        to = sums
        end = rows * 32 + int(w)
        while int(w) != end:
            total = w[0] * x0 + to[0]
            total = w[1] * x1 + total
            total = w[2] * x2 + total
            total = w[3] * x3 + total
            total = w[4] * x4 + total
            total = w[5] * x5 + total
            total = w[6] * x6 + total
            total = w[7] * x7 + total
            total = w[8] * x8 + total
            total = w[9] * x9 + total
            total = w[10] * x10 + total
            total = w[11] * x11 + total
            total = w[12] * x12 + total
            total = w[13] * x13 + total
            total = w[14] * x14 + total
            total = w[15] * x15 + total
            total = w[16] * x16 + total
            total = w[17] * x17 + total
            total = w[18] * x18 + total
            total = w[19] * x19 + total
            total = w[20] * x20 + total
            total = w[21] * x21 + total
            total = w[22] * x22 + total
            total = w[23] * x23 + total
            total = w[24] * x24 + total
            total = w[25] * x25 + total
            total = w[26] * x26 + total
            total = w[27] * x27 + total
            total = w[28] * x28 + total
            total = w[29] * x29 + total
            total = w[30] * x30 + total
            to[0] = w[31] * x31 + total
            w = ptr8(uint(w) + 32)
            to = ptr32(uint(to) + 4)


@micropython.viper
def scale(value: int, row: ptr32, values: ptr32, scaling: ptr32, rows: int, limit: int):
    sign = 1
    sign <<= 31
    row = scaling
    end = rows * 8 + int(row)
    span = uint(limit * 2)
    while int(row) != end:
        value = values[0]
        values[0] = row[0] + value  # storing it drops what a 64-bit machine carried
        value = ((values[0] ^ sign) - sign) >> ptr8(row)[6]
        if uint(value + 65535) > uint(131070):
            value = (value >> 31 | 1) * 65535
        value = ptr16(row)[2] * value
        value = ((1 << ptr8(row)[7] >> 1) + value) >> ptr8(row)[7]
        if uint(value + limit) > span:
            value = (value >> 31 | 1) * limit
        values[0] = value
        values = ptr32(int(values) + 4)
        row = ptr32(int(row) + 8)


@micropython.viper
def shrink(values: ptr32, value: int, rows: int, low: int, high: int):
    while rows:
        value = (ptr16(values)[0] ^ 32768) - 32768
        if value > high:
            values[0] = value - high
        elif value < low:
            values[0] = value - low
        else:
            values[0] = 0
        values = ptr32(uint(values) + 4)
        rows -= 1


@micropython.viper
def look_up(values: ptr32, place: int, rows: int, table: ptr16, periodic: int):
    while rows:
        place = (ptr16(values)[0] ^ 32768) - 32768
        if periodic:
            place = (place * 10430 >> 12) & 16383
        else:
            place += 8192
            if place < 0:
                place = 0
            if place > 16383:
                place = 16383
        low = (table[place >> 6] ^ 32768) - 32768
        high = (table[(place >> 6) + 1] ^ 32768) - 32768
        values[0] = low + (((high - low) * (place & 63) + 32) >> 6)
        values = ptr32(uint(values) + 4)
        rows -= 1
