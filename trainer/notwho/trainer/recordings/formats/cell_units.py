"""Units that follow the number in every row, as in `9.81 m/s2`, moved to their columns."""

import re
from collections import Counter

from notwho.common.errors import NotwhoError
from notwho.common.units import find_unit

from ..cells import shown
from ..table import Column
from .layout import split
from .monitor import last_lines

_QUANTITY = re.compile(
    r'(?<![^\s,;|"])([+-]?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?)([ \xa0]?[^\d\s,;|".][^\s,;|"]{0,9})'
    r'(?![^\s,;|"])'
)
_UNCONVERTED = ("lsb", "counts", "bpm", "db", "dbm")


class CellUnits:
    """The units of most of these lines. A row with others is left as it is, and so refused."""

    def __init__(self, lines: list[str]) -> None:
        lines = last_lines(lines)
        self._units: tuple[str, ...] = ()
        self._example = ""
        found = [_units_in(line) for line in lines]
        for units, count in Counter(found).most_common(1):
            example = lines[found.index(units)]
            # Between spaces, a lone `m` may well be a column of its own.
            if 2 * count > len(lines) and (units[1:] or re.search(r"[,;|\t]", example)):
                self._units, self._example = units, example

    def removed(self, text: str) -> str:
        return "\n".join(map(self._bare, text.split("\n"))) if self._units else text

    def _bare(self, line: str) -> str:
        units = _units_in(line)
        has_blanks = len(units) < len(self._units) and set(units) <= set(self._units)
        return _replaced(line, "") if units == self._units or has_blanks else line

    def give_to(self, place: str, columns: list[Column], separator: str) -> None:
        cells = split(_replaced(self._example, "\0"), separator)
        marked = [column for column, cell in zip(columns, cells, strict=False) if "\0" in cell]
        for column, unit in zip(marked, self._units, strict=False):
            if find_unit(column.unit) not in (None, find_unit(unit)):
                raise NotwhoError(
                    f"{place}: column {shown(column.heading)} is in {column.unit} by its heading, "
                    f"and in {unit} by its cells. Mend the heading."
                )
            column.unit = unit


def _unit(found: re.Match[str]) -> str:
    is_code = len(found[2]) == 1 and found[2] not in "gV%"  # the class `1A` is no current
    unit = found[2].strip()
    return unit if not is_code and (find_unit(unit) or unit.lower() in _UNCONVERTED) else ""


def _units_in(line: str) -> tuple[str, ...]:
    return tuple(filter(None, map(_unit, _QUANTITY.finditer(line))))


def _replaced(line: str, mark: str) -> str:
    return _QUANTITY.sub(lambda found: found[1] + mark if _unit(found) else found[0], line)
