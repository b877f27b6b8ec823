"""Plain rows from what a serial monitor shows: `10:02:03.456 -> ax:0.1 ay:0.2`, `(1, 2, 3)`."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from notwho.common.errors import NotwhoError
from notwho.common.units import find_unit

# The Arduino monitor's stamp says when USB delivered a line, not when it was measured.
_STAMP = re.compile(r"^\d\d:\d\d:\d\d\.\d{3} -> ", re.MULTILINE)
# ESP-IDF's `I (312) wifi: `, which may be in colour.
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_LOG = re.compile(r"^(?:[\d:.]{12} -> )?[EWIDV] \([\d:.]+\) ([^:\n]+): ?(.*)", re.MULTILINE)
_BREAK = re.compile(
    r"^(?:[\d:.]{12} -> )?(?:E \([\d:.]+\) |[WID] \([\d:.]+\) (boot|cpu_start|heap_init):).*",
    re.MULTILINE,
)
_TELEPLOT = re.compile(r">([^:,]+):([\d.]+:)?[^:]*")
_BRACKETS = re.compile(r"^[(\[](.*)[)\]] *$", re.MULTILINE)
_CLOSED = re.compile(r"^([^;,\n]*,[^;,\n]*,[^;\n]*);$", re.MULTILINE)  # `1,2,3;`
_NUMBER = r"[+-]?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|nan"
_NAMED = re.compile(rf"(?<=[:=]) *(?:{_NUMBER})(?![\d:.])")
_NAME = re.compile(r"([^\W\d][\w.]*(?: ?[(\[][^()\[\]]*[)\]])?)\"? *[:=]$")
_UNIT = re.compile(r"\s*[(\[]?([^\s,;|()\[\]]*)")
_AXIS = re.compile(r"(?:[xyz]|\d+|roll|pitch|yaw)$", re.IGNORECASE)
_LAST_LINES = 20


def unwrapper(place: str, lines: list[str]) -> tuple[Callable[[str], str], list[str]]:
    """A rewrite that keeps every line in its place, and the names that the rows carry, if any."""
    rules: list[tuple[re.Pattern[str], str]] = []
    head = "\n".join(lines)
    logged = _COLOUR.sub("", head)
    calm = _last(_BREAK.sub("", logged))  # so that a run of errors is not taken for the rows
    tag = _tag_of_rows(calm if len(calm) == _LAST_LINES else _last(logged))
    lines = _last(_without_logs(head, tag))
    for pattern, plain in ((_STAMP, ""), (_BRACKETS, r"\1"), (_CLOSED, r"\1")):
        if 2 * sum(bool(pattern.match(line)) for line in lines) > len(lines):
            rules.append((pattern, plain))
            lines = [pattern.sub(plain, line) for line in lines]
    _refuse_teleplot(place, lines)

    names: list[str] = []
    frames = Counter(tuple(_NAMED.split(line.strip())) for line in lines)
    for frame, count in frames.most_common(1):
        found = [_NAME.search(piece[-80:]) for piece in frame[:-1]]
        if 2 * count > len(lines) and found and all(found):
            names = _with_units(frame, [name[1] for name in found if name])
            row = f" *({_NUMBER})".join(map(re.escape, frame))
            plain = "\t".join(rf"\g<{number + 1}>" for number in range(len(names)))
            rules.append((re.compile(rf"^[ \t]*{row}[ \t]*$", re.MULTILINE), plain))

    def unwrap(text: str) -> str:
        text = _without_logs(text, tag)
        for pattern, plain in rules:
            text = pattern.sub(plain, text)
        return text

    return unwrap, names


def find_breaks(text: str, line: int) -> Iterator[tuple[int, bool]]:
    """The lines, counted from `line`, that log an error or, if true, a restart."""
    if _may_log(text):
        text, done = _COLOUR.sub("", text), 0
        for found in _BREAK.finditer(text):
            line, done = line + text.count("\n", done, found.start()), found.start()
            yield line, bool(found[1])


def _may_log(text: str) -> bool:
    return "(" in text and ") " in text  # far faster than the patterns


def _with_units(frame: tuple[str, ...], names: list[str]) -> list[str]:
    """Each name with the unit after its value, or after the last axis of its sensor."""
    headings, unit, stem = [], "", None
    for name, after in zip(reversed(names), reversed(frame), strict=False):
        word = _UNIT.findall(_NAME.sub("", after[:200]))[0].rstrip(".")
        own_stem = _AXIS.sub("", name)
        # An unknown unit is kept too, so that a channel which needs it is refused.
        if find_unit(word) or re.fullmatch(r"[\w°]+/\w\S*", word):
            unit = word
        elif own_stem != stem or word:
            unit = ""
        stem = own_stem
        headings.append(f"{name} ({unit})" if unit and name[-1] not in ")]" else name)
    return headings[::-1]


def last_lines(lines: list[str]) -> list[str]:
    """Enough of the last lines with text to show what a row looks like."""
    return [line for line in lines if line.strip()][-_LAST_LINES:]


def _last(text: str) -> list[str]:
    return last_lines(text.split("\n"))


def _tag_of_rows(lines: list[str]) -> str | None:
    """The tag of the log lines that are themselves the rows, where there are next to no others."""
    tags = Counter(found[1] for line in lines if (found := _LOG.match(line)))
    for tag, count in tags.most_common(1):
        if 2 * count > len(lines) and tags.total() > 0.9 * len(lines):
            return tag
    return None


def _without_logs(text: str, tag: str | None) -> str:
    if not _may_log(text):
        return text
    return _LOG.sub(lambda found: found[2] if found[1] == tag else "", _COLOUR.sub("", text))


def _refuse_teleplot(place: str, lines: list[str]) -> None:
    points = list(filter(None, map(_TELEPLOT.fullmatch, lines)))
    is_plain = len({point[1] for point in points}) == 1 and not points[0][2]
    if 2 * len(points) > len(lines) and not is_plain:
        raise NotwhoError(
            f"{place}: has a line for each value, as Teleplot takes them, so its rows are unclear. "
            "Export it as CSV, or print each sample on one line: >ax:0.1,ay:0.2."
        )
