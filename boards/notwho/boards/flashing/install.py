"""Puts files on a board so that a power cut at any moment leaves the old install or the new.

A board has two slots. The new install fills the one that is not in use. Then one rename, which
littlefs makes atomic, replaces /main.py with a few lines that start that slot.
"""

from pathlib import PurePosixPath

from notwho.common.errors import NotwhoError
from notwho.node.configuration import CONFIG_FILE
from notwho.node.roles.codes import PROGRAM_FILE

from .console import Console

SLOTS = ("/slot_a", "/slot_b")
_LAUNCHER = "import os\nos.chdir({slot!r})\nexecfile('main.py')\n"
_SPARE_BLOCKS = 8  # littlefs copies a block before it changes it
_REMOVE = """import os
def remove(path):
 if os.stat(path)[0]&0x4000:
  for name in os.listdir(path):remove(path+'/'+name)
  os.rmdir(path)
 else:os.remove(path)
if {path!r}[1:] in os.listdir('/'):remove({path!r})"""


def active_slot(console: Console) -> str | None:
    launcher = console.value(
        "open('/main.py','rb').read(200) if 'main.py' in os.listdir('/') else b''", "import os"
    )
    return next((s for s in SLOTS if launcher == _LAUNCHER.format(slot=s).encode()), None)


def has_plain_copy(console: Console) -> bool:
    """Whether a node's folder was copied to the root by hand."""
    return "notwho" in console.value("os.listdir('/')", "import os")


def spare_slot(console: Console) -> str:
    return SLOTS[1] if active_slot(console) == SLOTS[0] else SLOTS[0]


def clear(console: Console, slot: str) -> None:
    console.run(_REMOVE.format(path=slot))


def fill(console: Console, slot: str, files: dict[str, bytes]) -> None:
    clear(console, slot)
    folders = sorted({str(slot / parent) for n in files for parent in PurePosixPath(n).parents})
    _, block, _, free = console.value("os.statvfs('/')[:4]", "import os")
    needed = sum(len(content) // (block - 8) + 1 for content in files.values())
    needed += 2 * len(folders) + _SPARE_BLOCKS
    if needed > free:
        raise NotwhoError(
            f"{console.port}: the install needs {needed * block // 1024} KB of flash, and "
            f"{free * block // 1024} KB is free. Remove files with mpremote, or replay less."
        )
    console.run(f"import os\nfor folder in {folders!r}:os.mkdir(folder)")
    for name, content in files.items():
        console.write(f"{slot}/{name}", content)


def enter(console: Console, slot: str) -> None:
    """Start afresh, with the slot's modules and files in reach."""
    console.soft_reset()
    console.run(f"import os\nos.chdir({slot!r})")


def switch(console: Console, slot: str) -> None:
    console.write("/main.new", _LAUNCHER.format(slot=slot).encode())
    console.run("import os\nos.chdir('/')\nos.rename('/main.new','/main.py')")
    clear(console, SLOTS[1 - SLOTS.index(slot)])  # it holds the old keys
    if has_plain_copy(console):  # and so does that
        for name in (CONFIG_FILE, PROGRAM_FILE, "notwho"):
            clear(console, f"/{name}")
