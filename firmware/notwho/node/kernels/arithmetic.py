"""The arithmetic kernels: machine code where the port has viper, plain Python elsewhere."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

JOINED: "dict[str, str]" = {}  # `flash` enters the modules of machine code that it has made one


def load_kernels(name: str) -> "Any":
    """One module of kernels. A front end loads its own, so that no other's take RAM."""
    joined = JOINED.get(name, name)
    try:
        return __import__("notwho.node.kernels.viper." + joined, None, None, (name,))
    except (ImportError, SyntaxError, ValueError):  # CPython; no emitter; built for another chip
        return __import__("notwho.node.kernels.plain." + name, None, None, (name,))


if TYPE_CHECKING:
    from .plain import codes, layers, window
else:
    codes, layers, window = load_kernels("codes"), load_kernels("layers"), load_kernels("window")

__all__ = ["codes", "layers", "load_kernels", "window"]
