"""Codes in viper. `plain.codes` says what each kernel does. Values fit in a word's low half."""

import micropython


@micropython.viper
def smooth(state: ptr32, values: ptr16, count: int, weight: int):
    for index in range(count):
        old = (ptr16(state)[index * 2] ^ 32768) - 32768
        new = (values[index * 2] ^ 32768) - 32768
        state[index] = old + ((new - old) * weight >> 8)


@micropython.viper
def judge(choice: ptr32, scores: ptr16, count: int, hold: int):
    best = 0
    top = scores[0] ^ 32768
    second = top if count == 1 else 0
    for index in range(1, count):
        score = scores[index * 2] ^ 32768
        if score > top:
            second = top
            top = score
            best = index
        elif score > second:
            second = score
    if top - (scores[choice[0] * 2] ^ 32768) >= hold:
        choice[0] = best
    choice[1] = top - second


@micropython.viper
def pack_levels(code: ptr8, values: ptr16, count: int, bits: int):
    most = (1 << bits) - 1
    waiting = 0
    filled = 0
    at = 0
    for index in range(count):
        level = ((values[index * 2] ^ 32768) - 31744) >> (11 - bits)
        if level < 0:
            level = 0
        if level > most:
            level = most
        waiting |= level << filled
        filled += bits
        while filled > 7:
            code[at] = waiting
            at += 1
            waiting >>= 8
            filled -= 8
    if filled:
        code[at] = waiting


@micropython.viper
def unpack_levels(inputs: ptr32, first: int, code: ptr8, count: int, bits: int):
    waiting = 0
    filled = 0
    at = 0
    for index in range(first, first + count):
        while filled < bits:
            waiting |= code[at] << filled
            at += 1
            filled += 8
        inputs[index] = (((waiting & ((1 << bits) - 1)) * 2 + 1) << (10 - bits)) - 1024
        waiting >>= bits
        filled -= bits


@micropython.viper
def place(inputs: ptr32, first: int, values: ptr32, count: int, factor: int):
    for index in range(count):
        inputs[first + index] = values[index] * factor
