"""The arithmetic kernels: machine code where the port has viper, plain Python elsewhere."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .plain import codes, layers, pairs, statistics, window
else:
    try:
        from .viper import codes, layers, pairs, statistics, window
    except (ImportError, SyntaxError, ValueError):  # CPython; no emitter; built for another chip
        from .plain import codes, layers, pairs, statistics, window

__all__ = ["codes", "layers", "pairs", "statistics", "window"]
