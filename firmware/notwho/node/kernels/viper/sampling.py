"""Sampling in viper. `plain.sampling` says what each kernel does, and names the state's places."""

import micropython


@micropython.viper
def unpack(state: ptr32, fifo: ptr8, readings: ptr32, packets: int) -> int:
    rows = 0
    while packets:
        packets -= 1
        at = ptr32(int(state) + 36)
        moved = 0
        turned = 0
        axis = 0
        while axis < state[0]:
            change = at[0]
            at[6] = change
            value = (fifo[0] << 8 | fifo[1]) ^ 32768
            at[0] = value
            turned += value - change if value > change else change - value
            axis += 1
            if axis == 3:
                moved = turned
                turned = 0
            at = ptr32(int(at) + 4)
            fifo = ptr8(int(fifo) + 2)
        phase = state[4]
        if state[5]:
            state[7] = 0 if moved else state[7] + 1
            if turned != 0 or axis == 3:
                state[8] = 0
            elif moved > state[3]:
                state[8] = state[8] + 1
            if state[7] >= 16 or state[8] >= 16:
                return -1
            if moved != 0 and state[8] == 0:
                state[6] = 1
            if state[6]:
                phase -= 4096
        state[5] = 1
        if phase <= 0:
            axis = 0
            while axis < state[1]:
                at = ptr32(state[axis + 21] * 4 + int(state))
                readings[0] = (((at[9] - at[15]) * phase + 2048) >> 12) + at[9] - 32768
                readings = ptr32(int(readings) + 4)
                axis += 1
            phase += state[2]
            rows += 1
        state[4] = phase
    return rows


@micropython.viper
def scale(terms: ptr32, readings: ptr32, counts: ptr16, channels: int, rows: int):
    sign = 1
    sign <<= 31
    for channel in range(channels):
        low = (terms[0] ^ sign) - sign
        high = (terms[1] ^ sign) - sign
        zero = (terms[2] ^ sign) - sign
        rest = (terms[5] ^ sign) - sign
        at = channel
        end = rows * channels
        while at < end:
            count = (readings[at] ^ sign) - sign
            if count < low:
                count = -16383
            elif count > high:
                count = 16383
            else:
                count = (((count - zero) >> terms[3]) * terms[4] + rest) >> 15
                if uint(count + 16383) > uint(32766):
                    count = (count >> 31 | 1) * 16383
            counts[at] = count * terms[6]
            at += channels
        terms = ptr32(int(terms) + 28)
