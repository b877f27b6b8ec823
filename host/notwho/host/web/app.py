"""The routes. docs/http.md describes them."""

import math
import time
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ..api import Api
from ..storage.writer import StorageError
from .guard import add_headers, guard, refusal
from .metrics import registry

_STATIC = Path(__file__).parent / "static"
# Named here, since on Windows the registry may call a script plain text.
_FILES = {
    "/": ("index.html", "text/html"),
    "/app.js": ("app.js", "text/javascript"),
    "/views.js": ("views.js", "text/javascript"),
    "/style.css": ("style.css", "text/css"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
}
_MOST_CHANGES = 5000
_MOST_ALARMS = 1000
_MOST_BODY_BYTES = 4096


class _BadRequest(Exception):
    pass


def _positive(request: web.Request, name: str, default: float) -> float:
    try:
        value = float(request.query.get(name, default))
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise _BadRequest(f"{name} must be a positive number.")
    return value


async def _verdict(request: web.Request) -> bool:
    try:
        verdict = (await request.json())["verdict"]
    except (ValueError, LookupError, TypeError, RecursionError):
        verdict = None
    if not isinstance(verdict, bool):
        raise _BadRequest('Send {"verdict": true} or {"verdict": false}.')
    return verdict


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except _BadRequest as error:
        return refusal(400, str(error))
    except StorageError as error:
        return refusal(503, str(error))
    except web.HTTPClientError as error:
        return refusal(error.status, error.reason)


class _Routes:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._registry = registry(api)

    def _site(self, request: web.Request) -> str:
        if request.match_info["site"] not in self._api.sites:
            raise web.HTTPNotFound(reason="No such site")
        return request.match_info["site"]

    async def file(self, request: web.Request) -> web.Response:
        name, content_type = _FILES[request.path]
        return web.Response(text=(_STATIC / name).read_text("utf-8"), content_type=content_type)

    async def health(self, _: web.Request) -> web.Response:
        return web.json_response({"status": "degraded" if self._api.problems() else "ok"})

    async def metrics(self, _: web.Request) -> web.Response:
        body = generate_latest(self._registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def sites(self, _: web.Request) -> web.Response:
        return web.json_response(
            {
                "time": time.time(),
                "problems": self._api.problems(),
                "sites": [self._api.describe(site) for site in self._api.sites],
            }
        )

    async def site(self, request: web.Request) -> web.Response:
        return web.json_response(self._api.describe(self._site(request)))

    async def timeline(self, request: web.Request) -> web.Response:
        site, end = self._site(request), time.time()
        start = end - _positive(request, "seconds", 3600)
        return web.json_response(await self._api.timeline(site, start, end, _MOST_CHANGES))

    async def alarms(self, request: web.Request) -> web.Response:
        limit = min(math.ceil(_positive(request, "limit", 100)), _MOST_ALARMS)
        alarms = await self._api.alarms(self._site(request), limit)
        return web.json_response({"alarms": [alarm.describe() for alarm in alarms]})

    async def feedback(self, request: web.Request) -> web.Response:
        site, verdict = self._site(request), await _verdict(request)
        found = await self._api.judge(site, request.match_info["alarm"], verdict)
        if found is None:
            return refusal(404, "No such alarm")
        alarm, _ = found
        if alarm.verdict != verdict:
            return refusal(409, "This alarm has the other verdict already.")
        return web.json_response(alarm.describe())

    async def feedback_through(self, request: web.Request) -> web.Response:
        site, verdict = self._site(request), await _verdict(request)
        judged = await self._api.judge_through(site, request.match_info["alarm"], verdict)
        if judged is None:
            return refusal(404, "No such alarm")
        return web.json_response({"judged": judged["judged"]})


def make_app(api: Api, token: str | None) -> web.Application:
    routes = _Routes(api)
    app = web.Application(
        middlewares=[guard(token, frozenset([*_FILES, "/healthz"])), _errors_as_json],
        client_max_size=_MOST_BODY_BYTES,
    )
    app.on_response_prepare.append(add_headers)
    app.add_routes(
        [
            *(web.get(path, routes.file) for path in _FILES),
            web.get("/healthz", routes.health),
            web.get("/metrics", routes.metrics),
            web.get("/api/sites", routes.sites),
            web.get("/api/sites/{site}", routes.site),
            web.get("/api/sites/{site}/timeline", routes.timeline),
            web.get("/api/sites/{site}/alarms", routes.alarms),
            web.post("/api/sites/{site}/alarms/{alarm}/feedback", routes.feedback),
            web.post("/api/sites/{site}/alarms/{alarm}/feedback-through", routes.feedback_through),
        ]
    )
    return app
