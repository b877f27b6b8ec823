"""A site's states as a chart needs them: the whole span, every short event, and a bounded size."""

import math
from collections import defaultdict

from ..api import Api
from ..events import Json

STEPS = 1000  # in a span. Stretches of one state are joined across a pause of less than one
_CHANGES_AT_ONCE = 2000  # so that an alarm is stored between two reads


async def read_stretches(api: Api, site: str, start: float, end: float) -> Json:
    step = (end - start) / STEPS
    found: defaultdict[str, list[list[float]]] = defaultdict(list)  # newest first
    until, is_whole = end, False
    while not is_whole:
        page = await api.timeline(site, start, math.nextafter(until, start), _CHANGES_AT_ONCE)
        for change in reversed(page["changes"]):
            stretches = found[change["state"]]
            if stretches and stretches[-1][0] - until < step:
                stretches[-1][0] = change["time"]
            else:
                stretches.append([change["time"], until])
            until = change["time"]
        is_whole = not page["truncated"]
    return {
        "start": start,
        "end": end,
        "stretches": {state: stretches[::-1] for state, stretches in found.items()},
        "alarms": await api.alarm_times(site, start, end, step),
    }
