"""Plain rows from what a serial monitor shows: `10:02:03.456 -> ax:0.1 ay:0.2`, `(1, 2, 3)`."""

import re
from collections import Counter
from collections.abc import Callable

# The Arduino monitor's stamp says when USB delivered a line, not when it was measured.
_STAMP = re.compile(r"^\d\d:\d\d:\d\d\.\d{3} -> ", re.MULTILINE)
_BRACKETS = re.compile(r"^[(\[](.*)[)\]] *$", re.MULTILINE)
_CLOSED = re.compile(r"^([^;,\n]*,[^;,\n]*,[^;\n]*);$", re.MULTILINE)  # `1,2,3;`
_NUMBER = r"[+-]?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|nan"
_NAMED = re.compile(rf"(?<=[:=]) *(?:{_NUMBER})(?![\d:.])")
_NAME = re.compile(r"([^\W\d][\w.]*(?: ?[(\[][^()\[\]]*[)\]])?)\"? *[:=]$")


def unwrapper(lines: list[str]) -> tuple[Callable[[str], str], list[str]]:
    """A rewrite that keeps every line in its place, and the names that the rows carry, if any."""
    rules: list[tuple[re.Pattern[str], str]] = []
    lines = [line for line in lines if line.strip()][-20:]
    for pattern, plain in ((_STAMP, ""), (_BRACKETS, r"\1"), (_CLOSED, r"\1")):
        if 2 * sum(bool(pattern.match(line)) for line in lines) > len(lines):
            rules.append((pattern, plain))
            lines = [pattern.sub(plain, line) for line in lines]

    names: list[str] = []
    frames = Counter(tuple(_NAMED.split(line.strip())) for line in lines)
    for frame, count in frames.most_common(1):
        found = [_NAME.search(piece[-80:]) for piece in frame[:-1]]
        if 2 * count > len(lines) and found and all(found):
            names = [name[1] for name in found if name]
            row = f" *({_NUMBER})".join(map(re.escape, frame))
            plain = "\t".join(rf"\g<{number + 1}>" for number in range(len(names)))
            rules.append((re.compile(rf"^[ \t]*{row}[ \t]*$", re.MULTILINE), plain))

    def unwrap(text: str) -> str:
        for pattern, plain in rules:
            text = pattern.sub(plain, text)
        return text

    return unwrap, names
