"""Serves the dashboard within limits, so that frames and alarms go on whatever its clients do."""

import asyncio
import socket
import time
from dataclasses import dataclass
from typing import cast

from aiohttp import web
from aiohttp.typedefs import Handler

MOST_CONNECTIONS = 128  # well within the fewest open files that a system allows
PATIENCE_SECONDS = 20.0  # for a whole request and the start of its answer, or between two
_TURN_SECONDS = 0.001


@dataclass(slots=True)
class _Client:
    socket: socket.socket
    since: float  # it connected, or was last answered
    was_answered: bool = False


class HttpServer:
    def __init__(self, app: web.Application, listener: socket.socket) -> None:
        app.middlewares.insert(0, self._in_turn)
        app.on_response_prepare.append(self._note_answer)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        self._listener = listener
        self._clients: dict[asyncio.BaseTransport, _Client] = {}
        self._turn = asyncio.Lock()
        listener.setblocking(False)

    @web.middleware
    async def _in_turn(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """The ports are read between any two requests."""
        async with self._turn:
            await asyncio.sleep(_TURN_SECONDS)
        if request.transport is None:  # dropped while it waited
            raise web.HTTPServiceUnavailable
        return await handler(request)

    async def _note_answer(self, request: web.Request, _: web.StreamResponse) -> None:
        if request.transport and (client := self._clients.get(request.transport)):
            client.since, client.was_answered = time.monotonic(), True

    async def run(self) -> None:
        await self._runner.setup()
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._keep_accepting())
                while True:
                    await asyncio.sleep(1)
                    self._drop(MOST_CONNECTIONS)
        finally:
            await self._runner.cleanup()

    async def _keep_accepting(self) -> None:
        loop, server = asyncio.get_running_loop(), self._runner.server
        assert server is not None
        while True:
            try:
                accepted, _ = await loop.sock_accept(self._listener)
                self._drop(MOST_CONNECTIONS - 1)
                transport, _ = await loop.connect_accepted_socket(server, accepted)
            except OSError:  # no file is free, or the client has gone already
                await asyncio.sleep(0.1)
            else:
                self._clients[transport] = _Client(accepted, time.monotonic())

    def _drop(self, room: int) -> None:
        """Those that are overdue, and past `room` the slowest: a newcomer is never locked out."""
        clients = [item for item in self._clients.items() if item[1].socket.fileno() >= 0]
        clients.sort(key=lambda item: (item[1].was_answered, item[1].since), reverse=True)
        # The newest that have yet to be answered keep a share, however many others stay busy.
        answered = [item for item in clients if item[1].was_answered][: room * 3 // 4]
        waiting = [item for item in clients if not item[1].was_answered][: room - len(answered)]
        overdue = time.monotonic() - PATIENCE_SECONDS
        self._clients = {
            key: client for key, client in answered + waiting if client.since > overdue
        }
        for transport, _ in clients:
            if transport not in self._clients:
                cast(asyncio.Transport, transport).abort()
