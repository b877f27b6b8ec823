"""The arithmetic kernels: machine code where the port has viper, plain Python elsewhere."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import plain_codes as codes
    from . import plain_layers as layers
    from . import plain_pairs as pairs
    from . import plain_statistics as statistics
    from . import plain_window as window
else:
    try:
        from . import viper_codes as codes
        from . import viper_layers as layers
        from . import viper_pairs as pairs
        from . import viper_statistics as statistics
        from . import viper_window as window
    except (ImportError, SyntaxError):  # CPython; a port built without the native emitter
        from . import plain_codes as codes
        from . import plain_layers as layers
        from . import plain_pairs as pairs
        from . import plain_statistics as statistics
        from . import plain_window as window

__all__ = ["codes", "layers", "pairs", "statistics", "window"]
