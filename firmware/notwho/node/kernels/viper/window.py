"""The sliding window in viper. `plain.window` says what each kernel does.

Viper keeps a function's first two variables in registers on Xtensa, and three on RV32. So some
arguments are there only to claim a register, and loops are unrolled and walk pointers.
"""

import micropython


@micropython.viper
def push(root: int, square: int, at: ptr16, ring: ptr16, sample: ptr16, layout: ptr32):
    span = layout[2] * 2
    rows = root
    while rows:
        rows -= 1
        at = ptr16(layout[3] * 2 + int(ring))
        first = int(at)
        square = layout[0]
        while square:
            root = (sample[0] ^ 32768) - 16384
            if uint(root - 1) > uint(32766):
                root = 1 if root < 1 else 32767
            at[0] = root
            at = ptr16(int(at) + span)
            at[0] = root
            at = ptr16(int(at) + span)
            sample = ptr16(int(sample) + 2)
            square -= 1
        axes = ptr32(int(layout) + 16)
        for _ in range(layout[1] - layout[0]):
            root = ptr16(axes[0] * span * 2 + first)[0] - 16384
            square = root * root + square
            root = ptr16(axes[1] * span * 2 + first)[0] - 16384
            square = root * root + square
            root = ptr16(axes[2] * span * 2 + first)[0] - 16384
            square = root * root + square
            root = 16384 if square >= 268435456 else 0
            if (root + 16384) * root + 67108864 <= square:
                root += 8192
            if (root + 8192) * root + 16777216 <= square:
                root += 4096
            if (root + 4096) * root + 4194304 <= square:
                root += 2048
            if (root + 2048) * root + 1048576 <= square:
                root += 1024
            if (root + 1024) * root + 262144 <= square:
                root += 512
            if (root + 512) * root + 65536 <= square:
                root += 256
            if (root + 256) * root + 16384 <= square:
                root += 128
            if (root + 128) * root + 4096 <= square:
                root += 64
            if (root + 64) * root + 1024 <= square:
                root += 32
            if (root + 32) * root + 256 <= square:
                root += 16
            if (root + 16) * root + 64 <= square:
                root += 8
            if (root + 8) * root + 16 <= square:
                root += 4
            if (root + 4) * root + 4 <= square:
                root += 2
            if (root + 2) * root + 1 <= square:
                root += 1
            root += 16384
            at[0] = root
            at = ptr16(int(at) + span)
            at[0] = root
            at = ptr16(int(at) + span)
            axes = ptr32(int(axes) + 12)
            square = 0
        root = layout[3] + 1
        layout[3] = 0 if root == layout[2] else root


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
