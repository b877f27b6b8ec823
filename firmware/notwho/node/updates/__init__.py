"""Updates over the air. A node holds this package in RAM only while it has one to deal with."""

import sys


def unload(suffix: str = "") -> None:
    """Free a module of this package, such as `.staging`, or else all of it."""
    for name in [name for name in sys.modules if name.startswith(__name__ + suffix)]:
        del sys.modules[name]
    above, _, own = (__name__ + suffix).rpartition(".")
    if hasattr(sys.modules[above], own):
        delattr(sys.modules[above], own)
