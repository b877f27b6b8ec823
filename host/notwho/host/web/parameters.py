"""What a request may ask for, checked."""

import math
import time

from aiohttp import web


class BadRequest(Exception):
    pass


def positive(request: web.Request, name: str, default: float) -> float:
    try:
        value = float(request.query.get(name, default))
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise BadRequest(f"{name} must be a positive number.")
    return value


def count(request: web.Request, name: str, default: int, most: int) -> int:
    return min(math.ceil(positive(request, name, default)), most)


def flag(request: web.Request, name: str) -> bool:
    text = request.query.get(name, "false")
    if text not in ("true", "false"):
        raise BadRequest(f"{name} must be true or false.")
    return text == "true"


def span(request: web.Request, default_seconds: float) -> tuple[float, float]:
    """The last `seconds`, as a start and an end."""
    end = time.time()
    return end - positive(request, "seconds", default_seconds), end


async def verdict(request: web.Request) -> tuple[bool, str | None]:
    """With the id of the first alarm that it is for, if the body names one."""
    try:
        body = await request.json()
        given, first = body["verdict"], body.get("first")
    except (ValueError, LookupError, TypeError, RecursionError):
        given = first = None
    if not isinstance(given, bool):
        raise BadRequest('Send {"verdict": true} or {"verdict": false}.')
    if first is not None and not (isinstance(first, str) and first.isprintable()):
        raise BadRequest("first must be an alarm's id.")
    return given, first
