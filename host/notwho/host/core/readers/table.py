"""Which reader a model has, by the name of its sender."""

from ..fusion import Fuser
from .base import Context, Reader
from .crowd import CrowdReader
from .events import EventReader
from .quiet import QuietReader
from .readings import ReadingReader
from .reports import AlarmingWindowReader
from .windows import WindowReader

_READERS: dict[str, type[Reader]] = {
    "codes": WindowReader,
    "fields": WindowReader,
    "events": EventReader,
    "readings": ReadingReader,
    "alarming_codes": AlarmingWindowReader,
    "alarms": QuietReader,
    "changes": QuietReader,
    "summary": QuietReader,
    "crowd": CrowdReader,
}

# The payload types that start with a stamp, which says whose reader takes them.
STAMPED = frozenset(kind for reader in _READERS.values() for kind in reader.kinds)


def reader_of(fuser: Fuser, context: Context) -> Reader:
    return _READERS[fuser.sender.name](fuser, context)
