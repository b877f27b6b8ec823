"""The two folders that hold installs, and `/main.py`, which starts one of them."""

import os

from .protocol import CRASHED, HUNG, POWER_FAILED, RETURNED, TRIAL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

SLOTS = ("/slot_a", "/slot_b")
LAUNCHER = "import os\nos.chdir(%r)\nexecfile('main.py')\n"


def trial_launcher(old: str, new: str) -> str:
    """It relies on nothing in the new slot. `notwho.update` alone decides which slot starts.

    On trial the reason's byte counts boots. A second boot ends the trial, unless the power had
    failed (causes 0 and 1); a fourth ends it anyway. Cause 3 is the watchdog.
    """
    return """import machine,os
with open('/notwho.update','rb') as f:r=bytearray(f.read())
if r[4]==%d:
 r[5]+=1
 c=machine.reset_cause()
 if r[5]>(1 if c>1 else 3):r[4]=%d;r[5]=%d if c==3 else %d if c>1 else %d
 try:
  with open('/notwho.draft','wb') as f:f.write(r)
  os.rename('/notwho.draft','/notwho.update')
 except OSError:r[4]=%d
if r[4]==%d:
 machine.WDT(timeout=30000)
 os.chdir(%r)
 try:execfile('main.py')
 except Exception as e:print(repr(e))
 machine.reset()
os.chdir(%r if r[4] else %r)
execfile('main.py')
""" % (TRIAL, RETURNED, HUNG, CRASHED, POWER_FAILED, RETURNED, TRIAL, new, old, new)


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
