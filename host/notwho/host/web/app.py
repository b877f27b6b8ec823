"""The web application: the page's files, the guard and the routes. docs/http.md describes them."""

from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from ..api import Api
from ..storage.writer import StorageError
from .guard import add_headers, guard, refusal
from .parameters import BadRequest
from .routes import routes

# Named here, since on Windows the registry may call a script plain text.
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
_STATIC = Path(__file__).parent / "static"
_MOST_BODY_BYTES = 4096


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except BadRequest as error:
        return refusal(400, str(error))
    except StorageError as error:
        return refusal(503, str(error))
    except web.HTTPClientError as error:
        return refusal(error.status, error.reason)


def make_app(api: Api, token: str | None) -> web.Application:
    # Read once, so that an upgrade under a running host cannot serve it a newer page.
    files = {
        f"/{path.name}".removesuffix("index.html"): (path.read_text("utf-8"), _TYPES[path.suffix])
        for path in _STATIC.iterdir()
        if path.suffix in _TYPES and not path.name.startswith(".")
    }

    async def file(request: web.Request) -> web.Response:
        text, content_type = files[request.path]
        return web.Response(text=text, content_type=content_type)

    app = web.Application(
        middlewares=[guard(token, frozenset([*files, "/healthz"])), _errors_as_json],
        client_max_size=_MOST_BODY_BYTES,
    )
    app.on_response_prepare.append(add_headers)
    app.add_routes([*(web.get(path, file) for path in files), *routes(api)])
    return app
