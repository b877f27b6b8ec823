"""Units of measure as people and apps spell them, and conversion between those of one kind."""

import math
import re
import unicodedata
from typing import NamedTuple

from .errors import NotwhoError

GRAVITY = 9.80665


class Unit(NamedTuple):
    name: str
    kind: str
    scale: float  # a value times scale, plus offset, is in the kind's base unit
    offset: float = 0.0


# Each unit with its other spellings, in the form that `_plain` gives.
_SPELLINGS = {
    Unit("m/s2", "acceleration", 1): "m/s/s ms-2 ms2 mps2",
    Unit("cm/s2", "acceleration", 0.01): "",
    Unit("ft/s2", "acceleration", 0.3048): "",
    Unit("g", "acceleration", GRAVITY): "gs g's gn gforce g-force",
    Unit("mg", "acceleration", GRAVITY / 1000): "millig milli-g",
    Unit("rad/s", "rotation", 1): "rads-1 radians/s",
    Unit("deg/s", "rotation", math.pi / 180): "°/s d/s dps degrees/s degs-1",
    Unit("mdps", "rotation", math.pi / 180_000): "",
    Unit("rpm", "rotation", math.pi / 30): "",
    Unit("rad", "angle", 1): "radians",
    Unit("deg", "angle", math.pi / 180): "° degrees",
    Unit("uT", "magnetic field", 1): "microtesla",
    Unit("nT", "magnetic field", 1e-3): "",
    Unit("mT", "magnetic field", 1e3): "",
    Unit("gauss", "magnetic field", 100): "",
    Unit("mgauss", "magnetic field", 0.1): "milligauss",
    Unit("degC", "temperature", 1): "°c c cel celsius",
    Unit("degF", "temperature", 5 / 9, -160 / 9): "°f f fahrenheit",
    Unit("K", "temperature", 1, -273.15): "kelvin",
    Unit("Pa", "pressure", 1): "",
    Unit("hPa", "pressure", 100): "mbar millibar",
    Unit("kPa", "pressure", 1000): "",
    Unit("bar", "pressure", 1e5): "",
    Unit("psi", "pressure", 6894.757): "",
    Unit("V", "voltage", 1): "volt volts",
    Unit("mV", "voltage", 1e-3): "",
    Unit("uV", "voltage", 1e-6): "",
    Unit("A", "current", 1): "",
    Unit("mA", "current", 1e-3): "",
    Unit("m", "length", 1): "",
    Unit("cm", "length", 0.01): "",
    Unit("mm", "length", 0.001): "",
    Unit("lx", "illuminance", 1): "lux",
    Unit("%", "share", 1e4): "%rh rh% percent",
    Unit("ppm", "share", 1): "",
    Unit("ppb", "share", 1e-3): "",
    Unit("days", "time", 86_400): "",
    Unit("h", "time", 3600): "hours",
    Unit("min", "time", 60): "minutes mins",
    Unit("s", "time", 1): "sec secs second seconds",
    Unit("ms", "time", 1e-3): "msec msecs millis millisecond milliseconds",
    Unit("us", "time", 1e-6): "usec usecs micros microsecond microseconds",
    Unit("ns", "time", 1e-9): "nsec nanos nanosecond nanoseconds",
}
_UNITS = {
    spelling: unit
    for unit, others in _SPELLINGS.items()
    for spelling in (unit.name.lower(), *others.split())
}
_MULTIPLE = re.compile(r"(\d+\.?\d*(?:e-?\d+)?)(.+)")


def _plain(spelling: str) -> str:
    text = unicodedata.normalize("NFKC", spelling.replace("º", "°")).lower()
    text = re.sub(r"(?<=/)\(?sec(ond)?", "s", text)
    return re.sub(r"[\s^*·()]", "", text).replace("μ", "u").replace("−", "-")


def find_unit(spelling: str | None, kind: str | None = None) -> Unit | None:
    """The unit meant by `m/s²`, `°/s` or, for raw counts, `0.061 mg`. None if it is not known."""
    if kind:
        unit = find_unit(spelling)
        return unit if unit and unit.kind == kind else None
    text = _plain(spelling or "")
    if (found := _MULTIPLE.fullmatch(text)) and (unit := _UNITS.get(found[2])):
        factor = float(found[1])
        if 0 < factor < math.inf:
            return unit._replace(name=f"{found[1]} {unit.name}", scale=factor * unit.scale)
    return _UNITS.get(text)


def conversion(source: str, target: str) -> tuple[float, float]:
    """`(scale, offset)` such that a value in `source` is `value * scale + offset` in `target`."""
    if _plain(source) == _plain(target):
        return 1.0, 0.0
    old, new = find_unit(source), find_unit(target)
    if old is None or new is None or old.kind != new.kind:
        known = old or new
        alike = [unit.name for unit in _SPELLINGS if known and unit.kind == known.kind]
        remedy = f"Use one of {', '.join(alike)}" if alike else "Use the same unit for both"
        raise NotwhoError(f"{source!r} cannot be converted to {target!r}. {remedy}.")
    return old.scale / new.scale, (old.offset - new.offset) / new.scale
