"""The two folders that hold installs, and `/main.py`, which starts one of them."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

SLOTS = ("/slot_a", "/slot_b")
LAUNCHER = "import os\nos.chdir(%r)\nexecfile('main.py')\n"


def spare() -> "str | None":
    """None if the node runs from no slot, as a plain copy of its folder does."""
    running = os.getcwd()
    return SLOTS[1 - SLOTS.index(running)] if running in SLOTS else None


def size(path: str) -> int:
    """-1 if there is no such file."""
    try:
        return os.stat(path)[6]
    except OSError:
        return -1


def read(path: str) -> bytes:
    if size(path) < 0:
        return b""
    with open(path, "rb") as file:
        return file.read()


def replace(path: str, content: "bytes | bytearray") -> None:
    """A power cut leaves the old content or the new."""
    with open("/notwho.draft", "wb") as file:
        file.write(content)
    os.rename("/notwho.draft", path)


def remove(path: str) -> "Iterator[int]":
    """A file or a whole folder, with a pause after each file."""
    if size(path) < 0:
        return
    if os.stat(path)[0] & 0x4000:
        for name in os.listdir(path):
            yield from remove(path + "/" + name)
        os.rmdir(path)
    else:
        os.remove(path)
        yield 0
