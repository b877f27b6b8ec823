"""The front end in viper. `plain_window` says what each kernel does, in fewer words.

Viper keeps only a function's first three variables in registers, so some arguments are there
only to claim a register, and loops walk pointers instead of indexing.
"""

import micropython


@micropython.viper
def push(at: ptr16, value: int, bit: int, ring: ptr16, sample: ptr16, layout: ptr32):
    channels = layout[0]
    signals = layout[1]
    span = layout[2] * 2
    at = ptr16(uint(ring) + uint(layout[3] * 2))
    first = uint(at)
    axes = ptr32(uint(layout) + 16)
    signal = 0
    while signal != signals:
        if signal < channels:
            value = (sample[signal] ^ 32768) - 16384
            if value < 1:
                value = 1
            if value > 32767:
                value = 32767
        else:
            value = ptr16(first + uint(axes[0] * span * 2))[0] - 16384
            square = value * value
            value = ptr16(first + uint(axes[1] * span * 2))[0] - 16384
            square = value * value + square
            value = ptr16(first + uint(axes[2] * span * 2))[0] - 16384
            square = value * value + square
            axes = ptr32(uint(axes) + 12)
            value = 0
            bit = 16384
            while bit:
                value += bit
                if value * value > square:
                    value -= bit
                bit >>= 1
            value += 16384
        at[0] = value
        at = ptr16(uint(at) + uint(span))
        at[0] = value
        at = ptr16(uint(at) + uint(span))
        signal += 1
    value = layout[3] + 1
    layout[3] = 0 if value == layout[2] else value


@micropython.viper
def samples(at: ptr16, features: ptr32, left: int, ring: ptr16, layout: ptr32):
    for channel in range(layout[0]):
        at = ptr16(uint(ring) + uint((channel * layout[2] * 2 + layout[3]) * 2))
        left = layout[2]
        while left:
            features[0] = at[0]
            at = ptr16(uint(at) + 2)
            features = ptr32(uint(features) + 4)
            left -= 1


@micropython.viper
def extremes(at: ptr16, low: int, high: int, features: ptr32, ring: ptr16, layout: ptr32):
    signals = layout[1]
    window = layout[2]
    for signal in range(signals):
        at = ptr16(uint(ring) + uint((signal * window * 2 + layout[3]) * 2))
        end = uint(at) + uint(window * 2)
        low = at[0]
        high = low
        total = 0
        for _ in range(window >> 2):
            total = total + 0 + at[0] + at[1] + at[2] + at[3]
            if at[0] < low:
                low = at[0]
            if at[0] > high:
                high = at[0]
            if at[1] < low:
                low = at[1]
            if at[1] > high:
                high = at[1]
            if at[2] < low:
                low = at[2]
            if at[2] > high:
                high = at[2]
            if at[3] < low:
                low = at[3]
            if at[3] > high:
                high = at[3]
            at = ptr16(uint(at) + 8)
        while uint(at) != end:
            total += at[0]
            if at[0] < low:
                low = at[0]
            if at[0] > high:
                high = at[0]
            at = ptr16(uint(at) + 2)
        features[signals + signal] = low
        features[signals * 2 + signal] = high
        # Long division, since viper's own would call into the interpreter.
        low = 0
        high = 32768
        while high:
            if (low + high) * window <= total:
                low += high
            high >>= 1
        features[signal] = low


@micropython.viper
def deviations(
    at: ptr16, value: int, to: ptr32, features: ptr32, centred: ptr32, ring: ptr16, layout: ptr32
):
    signals = layout[1]
    window = layout[2]
    for signal in range(signals):
        mean = features[signal]
        value = mean - features[signals + signal]
        if features[signals * 2 + signal] - mean > value:
            value = features[signals * 2 + signal] - mean
        shift = 0
        while value >> shift > 511:
            shift += 1
        at = ptr16(uint(ring) + uint((signal * window * 2 + layout[3]) * 2))
        to = ptr32(uint(centred) + uint(signal * ((window + 31) >> 5) * 128))
        end = uint(at) + uint(window * 2)
        above = 0
        total = 0
        while uint(at) != end:
            value = at[0] - mean
            if value > 0:
                above += 1
                total = value + total
            else:
                total -= value
            to[0] = value >> shift
            at = ptr16(uint(at) + 2)
            to = ptr32(uint(to) + 4)
        features[signals * 3 + signal] = above
        features[signals * 4 + signal] = total


@micropython.viper
def steps(
    early: ptr16,
    late: ptr16,
    step: int,
    features: ptr32,
    ring: ptr16,
    layout: ptr32,
    row: int,
    lag: int,
):
    signals = layout[1]
    window = layout[2]
    for signal in range(signals):
        early = ptr16(uint(ring) + uint((signal * window * 2 + layout[3]) * 2))
        late = ptr16(uint(early) + uint(lag * 2))
        end = uint(early) + uint(window * 2)
        total = 0
        for _ in range((window - lag) >> 3):
            step = early[0]
            step = late[0] - step
            total = (step >> 31 | 1) * step + total
            step = early[1]
            step = late[1] - step
            total = (step >> 31 | 1) * step + total
            step = early[2]
            step = late[2] - step
            total = (step >> 31 | 1) * step + total
            step = early[3]
            step = late[3] - step
            total = (step >> 31 | 1) * step + total
            step = early[4]
            step = late[4] - step
            total = (step >> 31 | 1) * step + total
            step = early[5]
            step = late[5] - step
            total = (step >> 31 | 1) * step + total
            step = early[6]
            step = late[6] - step
            total = (step >> 31 | 1) * step + total
            step = early[7]
            step = late[7] - step
            total = (step >> 31 | 1) * step + total
            early = ptr16(uint(early) + 16)
            late = ptr16(uint(late) + 16)
        while uint(late) != end:
            step = late[0] - early[0]
            total = (step >> 31 | 1) * step + total
            early = ptr16(uint(early) + 2)
            late = ptr16(uint(late) + 2)
        features[signals * row + signal] = total


@micropython.viper
def logarithms(value: int, power: int, features: ptr32, first: int, end: int, floor: int):
    for index in range(first, end):
        value = features[index] + floor
        power = 8
        while value > 511:
            value >>= 1
            power += 1
        while value < 256:
            value <<= 1
            power -= 1
        features[index] = (power << 8) + value - 256
