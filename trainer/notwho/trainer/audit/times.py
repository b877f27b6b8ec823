"""How long an attacker watched, as a number and in words."""

from notwho.model.schema import Model

_UNITS = ((86400, "days", "days"), (3600, "h", "hours"), (60, "min", "minutes"))


def seconds(model: Model, windows: int) -> float:
    """How long a node's sensor is watched to see that many windows in a row."""
    return ((windows - 1) * min(model.hop, model.window) + model.window) / model.rate_hz


def _spelt(time: float) -> tuple[str, str, str]:
    for size, short, long in _UNITS:
        if time >= 2 * size:
            return f"{time / size:.0f}", short, long
    return f"{time:.3g}", "s", "second" if time == 1 else "seconds"


def duration(time: float) -> str:
    number, unit, _ = _spelt(time)
    return f"{number} {unit}"


def in_words(time: float) -> str:
    number, _, unit = _spelt(time)
    return f"{number} {unit}"
