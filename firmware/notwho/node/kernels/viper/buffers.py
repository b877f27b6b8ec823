"""The wire's byte work as machine code. `plain.buffers` has the twins, and says what each does."""

import micropython


@micropython.viper
def copy(target: ptr8, at: int, source: ptr8, start: int, length: int):
    end = start + length
    while start < end:
        target[at] = source[start]
        at += 1
        start += 1


@micropython.viper
def same(left: ptr8, at: int, right: ptr8, start: int, length: int) -> int:
    difference = 0
    end = start + length
    while start < end:
        difference |= left[at] ^ right[start]
        at += 1
        start += 1
    if difference:
        return 0
    return 1


@micropython.viper
def put(target: ptr8, at: int, size: int, value: int):
    while size > 0:
        size -= 1
        target[at + size] = value
        value >>= 8


@micropython.viper
def get(source: ptr8, at: int, size: int) -> int:
    value = 0
    end = at + size
    while at < end:
        value = (value & 0x3FFFFF) << 8 | source[at]
        at += 1
    return value


@micropython.viper
def fill(frame: ptr8, counter: int, body: ptr8, start: int, length: int):
    frame[6] = counter >> 16
    frame[7] = counter >> 8
    frame[8] = counter
    index = 0
    while index < length:
        frame[9 + index] = body[start + index]
        index += 1


@micropython.viper
def zero(target: ptr8, at: int, end: int):
    while at < end:
        target[at] = 0
        at += 1


@micropython.viper
def last_nonzero(source: ptr8, length: int) -> int:
    length -= 1
    while length >= 0:
        if source[length]:
            break
        length -= 1
    return length


@micropython.viper
def ccm_start(state: ptr8, nonce: ptr8, nonce_size: int, length: int):
    state[0] = 0x18 | (14 - nonce_size)
    state[16] = 14 - nonce_size
    state[64] = 0
    index = 0
    while index < 13:
        byte = 0
        if index < nonce_size:
            byte = nonce[index]
        index += 1
        state[index] = byte
        state[16 + index] = byte
    state[14] = length >> 8
    state[15] = length
    state[30] = 0
    state[31] = 0
    if length:
        state[31] = 1


@micropython.viper
def ccm_block(state: ptr8, text: ptr8, at: int, end: int, opening: int):
    index = 0
    while index < 16:
        plain = 0
        if at < end:
            plain = text[at]
            other = plain ^ state[48 + index]
            text[at] = other
            if opening:
                plain = other
            at += 1
        state[index] = state[32 + index] ^ plain
        index += 1
    count = 0
    if at < end:
        count = (state[30] << 8 | state[31]) + 1
    state[30] = count >> 8
    state[31] = count


@micropython.viper
def ccm_tag(state: ptr8, target: ptr8, at: int):
    index = 0
    while index < 8:
        target[at + index] = state[32 + index] ^ state[48 + index]
        index += 1


@micropython.viper
def ccm_check(state: ptr32):
    if (state[8] | state[9] | state[10] | state[11]) == 0:
        ptr8(state)[64] = 1
    if (state[12] | state[13] | state[14] | state[15]) == 0:
        ptr8(state)[64] = 1
    index = 8
    while index < 16:
        state[index] = 0
        index += 1


@micropython.viper
def to_line(line: ptr8, frame: ptr8, size: int) -> int:
    line[0] = 0x23
    at = 1
    held = 0
    bits = 0
    index = 0
    while index < size:
        held = (held & 0x7F) << 8 | frame[index]
        bits += 8
        index += 1
        while bits >= 7:
            bits -= 7
            line[at] = 0x80 | held >> bits
            at += 1
    if bits:
        line[at] = 0x80 | held << (7 - bits)
        at += 1
    line[at] = 0x3B
    return at + 1


@micropython.viper
def from_line(state: ptr8, frame: ptr8, line: ptr8, at: int, end: int) -> int:
    state[4] = 0
    while at < end:
        byte = line[at]
        at += 1
        if byte == 0x23:
            state[5] = state[5] + state[0]
            state[0] = 1
            state[1] = 0
            state[2] = 0
        elif state[0]:
            size = state[1]
            if byte == 0x3B and size > 0:
                state[0] = 0
                state[4] = size
                break
            bits = state[2] + 7
            if byte < 0x80 or (size == 250 and bits >= 8):
                state[0] = 0
                state[5] = state[5] + 1
            else:
                held = state[3] << 7 | (byte & 0x7F)
                if bits >= 8:
                    bits -= 8
                    frame[size] = held >> bits
                    state[1] = size + 1
                state[2] = bits
                state[3] = held
    return at


@micropython.viper
def next_frame(data: ptr8, at: int, end: int, link_ids: ptr8, size: int) -> int:
    while at + 6 <= end:
        if data[at] >> 4 == 1:
            start = 0
            while start < size:
                index = 0
                while index < 5 and data[at + 1 + index] == link_ids[start + index]:
                    index += 1
                if index == 5:
                    return at
                start += 5
        at += 1
    return end


@micropython.viper
def link_index(frame: ptr8, link_ids: ptr8, size: int) -> int:
    link = 0
    start = 0
    while start < size:
        index = 0
        while index < 5 and frame[1 + index] == link_ids[start + index]:
            index += 1
        if index == 5:
            return link
        link += 1
        start += 5
    return -1
