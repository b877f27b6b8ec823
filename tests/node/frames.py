"""Finds the functions whose call frame MicroPython takes from the heap.

    python -m tests.node.frames FILE...

A frame holds the locals, the deepest stack, and three words for each nested `try`. The sizes are
read from the `.mpy` that a board would load.
"""

import io
import re
import sys
from functools import cache
from pathlib import Path

import notwho.node
from notwho.boards.flashing.mpy import compile_module
from notwho.boards.provisioning.folding import shipped_source
from notwho.node.runtime import Node

FIRMWARE = Path(notwho.node.__file__).parent
MOST_WORDS = 11  # VM_MAX_STATE_ON_STACK in py/objfun.c


def number(stream):
    value = 0
    while True:
        (byte,) = stream.read(1)
        value = value << 7 | byte & 127
        if byte < 128:
            return value


def skip_constant(stream):
    (kind,) = stream.read(1)
    if kind == 10:  # a tuple
        for _ in range(number(stream)):
            skip_constant(stream)
    elif kind >= 5:  # text and bytes, which end in a zero; and numbers
        stream.read(number(stream) + (kind < 7))


def read_code(stream, names, path, sizes):
    header = number(stream)
    code = io.BytesIO(stream.read(header >> 3))
    (byte,) = code.read(1)
    state, handlers, shift = byte >> 3 & 15, byte >> 2 & 1, 0
    while byte & 128:
        (byte,) = code.read(1)
        state |= (byte & 0x30) << 2 * shift
        handlers |= (byte & 2) << shift
        shift += 1
    while code.read(1)[0] & 128:  # the prelude's size
        pass
    path = (*path, names[number(code)])
    sizes[".".join(path[1:])] = state + 1 + 3 * handlers
    for _ in range(number(stream) if header & 4 else 0):
        read_code(stream, names, path, sizes)


@cache
def frame_sizes(path):
    """The words in each function's frame, by its qualified name, for a module without viper."""
    # A name that MicroPython has built in is stored as a number, so each gets an ending.
    source = re.sub(rb"(?m)^( *(?:def|class) \w+)", rb"\1_", shipped_source(path))
    stream = io.BytesIO(compile_module(source, path.name, None)[4:])
    name_count, constant_count, names = number(stream), number(stream), []
    for _ in range(name_count):
        size = number(stream)
        names.append(
            "?" if size & 1 else stream.read((size >> 1) + 1)[:-1].decode().removesuffix("_")
        )
    for _ in range(constant_count):
        skip_constant(stream)
    sizes = {}
    read_code(stream, names, (), sizes)
    return sizes


def in_a_turn(frame):
    """Whether only the firmware lies between this call and a node's `step`."""
    while frame and frame.f_code.co_filename.startswith(str(FIRMWARE)):
        if frame.f_code is Node.step.__code__:
            return True
        frame = frame.f_back
    return False


def too_large(run):
    """The functions that nodes call during `run()`, on CPython, whose frames are too large."""
    called, found = set(), {}

    def note(frame, event, _):
        if event == "call" and frame.f_code not in called and in_a_turn(frame):
            called.add(frame.f_code)

    sys.setprofile(note)
    try:
        run()
    finally:
        sys.setprofile(None)
    assert called
    for code in called:
        path = Path(code.co_filename)
        on_chip = path.parent.name != "plain" and not path.name.startswith("cpython_")
        if on_chip and frame_sizes(path).get(code.co_qualname, 0) > MOST_WORDS:
            found[f"{path.relative_to(FIRMWARE)}: {code.co_qualname}"] = frame_sizes(path)[
                code.co_qualname
            ]
    return found


if __name__ == "__main__":
    for file in sys.argv[1:]:
        for name, words in frame_sizes(Path(file).resolve()).items():
            if words > MOST_WORDS and name and not name.endswith("__init__"):
                print(f"{file}: {name}: {words} words")
