"""Which front end a program has. Nothing else asks."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .base import FrontEnd

_KINDS = {"statistics": "Statistics", "samples": "Samples"}  # each module's class


def read_front_end(spec: dict, stream: "Any") -> "FrontEnd":
    kind = spec["kind"]
    module = __import__("notwho.node.precoder.front_ends." + kind, None, None, (_KINDS[kind],))
    return getattr(module, _KINDS[kind])(spec, stream)
