"""Loads what a table names, so that a module which a node does not use takes none of its RAM."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LINKED: "dict[str, Any]" = {}  # `flash` enters the classes that it has joined into one module


def load(path: str) -> "Any":
    """The class at a path such as `roles.codes.Precoding`."""
    if path in LINKED:
        return LINKED[path]
    module, _, name = ("notwho.node." + path).rpartition(".")
    __import__(module)
    return getattr(sys.modules[module], name)


def release_start() -> None:
    """Free the code that only starts a node. `flash` writes this function; source keeps it all."""
