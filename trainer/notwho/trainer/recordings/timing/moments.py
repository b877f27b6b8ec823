"""Dates and times of day, written as text, in seconds since 1970. No zone means UTC."""

import re
import warnings
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from notwho.common.errors import NotwhoError

from ...project.data import ReadingSettings
from ..cells import MOMENT, or_skip, shown

DAY = 86_400
EPOCHS = (6e8, 4.2e9)  # 1989 to 2103
SHEET_EPOCH = 25_569  # 1 January 1970, as a spreadsheet counts days
_ZONES = {"WEST": 1, "BST": 1, "CET": 1, "MEZ": 1, "CEST": 2, "MESZ": 2, "EET": 2, "EEST": 3}
_ZONES |= {"EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
_DAY_OR_MONTH_FIRST = re.compile(r"(\d\d?)([./-])(\d\d?)\2(?:\d\d|\d{4})")


def parse_moments(
    texts: Sequence[str], settings: ReadingSettings, place_of: Callable[[int], str]
) -> NDArray[np.float64]:
    """NaN for a blank. A time with no date counts from midnight."""
    layout = settings.time_format or "ISO8601"
    try:
        seconds = _seconds(texts, layout)
    except (ValueError, re.error) as error:
        raise NotwhoError(f"{place_of(0)}: read.time_format is not valid: {error}.") from None
    others = [n for n in np.flatnonzero(np.isnan(seconds)).tolist() if texts[n]]
    if others and not settings.time_format:
        found = {n: parts for n in others if (parts := MOMENT.fullmatch(texts[n][:64]))}
        dates = sorted({parts[1] for parts in found.values() if parts[1]})
        days = _days(dates, settings.day_first, place_of(others[0]))
        for n, parts in found.items():
            seconds[n] = days.get(parts[1], 0) + _time_of_day(parts)
    if (bad := [n for n in others if np.isnan(seconds[n])]) and settings.bad_rows == "refuse":
        raise NotwhoError(
            f"{place_of(bad[0])}: {shown(texts[bad[0]])} is not a time. Mend it, or set "
            f'read.time_format (such as "%d.%m.%Y %H:%M:%S"){or_skip(len(bad), len(texts))}.'
        )
    return seconds


def _seconds(texts: Sequence[str], layout: str, day_first: bool = False) -> NDArray[np.float64]:
    with warnings.catch_warnings(action="ignore"):  # of formats that it had to infer
        moments = pd.to_datetime(list(texts), "coerce", day_first, format=layout, utc=True)
    since = (moments - pd.Timestamp(0, tz="UTC").as_unit("s")) / pd.Timedelta(1, "s").as_unit("s")
    return np.array(since, dtype=np.float64)


def _days(dates: list[str], day_first: bool | None, place: str) -> dict[str, float]:
    doubtful = [found for date in dates if (found := _DAY_OR_MONTH_FIRST.fullmatch(date))]
    if day_first is None and doubtful:
        day_first = any(int(found[1]) > 12 or found[2] == "." for found in doubtful)
        month_first = any(int(found[3]) > 12 for found in doubtful)
        # Within one day, the order changes no interval.
        if day_first == month_first and len(dates) > 1:
            raise NotwhoError(
                f"{place}: {doubtful[0][0]!r} may start with the day or the month. "
                "Set read.day_first, true or false."
            )
    return {
        date: _seconds([date], "mixed", bool(day_first) and not date[:4].isdigit())[0]
        for date in dates
    }


def _time_of_day(parts: re.Match[str]) -> float:
    _, hours, minutes, seconds, fraction, half, zone, zone_minutes, zone_name = parts.groups()
    if hours is None:
        return 0 if parts[1] else np.nan
    if seconds is None and fraction:  # 12:34.5, as a spreadsheet shortens a time
        hours, minutes, seconds = "0", hours, minutes
    hour = int(hours) % 12 + 12 * (half.lower() == "pm") if half else int(hours)
    total = hour * 3600 + int(minutes) * 60 + int(seconds or 0.0)
    if fraction:
        # After a colon, as in 12:34:56:78, the digits count milliseconds.
        counted = parts.string[parts.start(5) - 1] == ":"
        total += int(fraction) / 10 ** max(len(fraction), 3 * counted)
    zone = zone or f"{_ZONES.get(zone_name, 0):+}"
    return total - int(zone[0] + "1") * (int(zone.strip("+-:")) * 60 + int(zone_minutes or 0)) * 60
