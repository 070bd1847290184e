"""The HTTP server behind `headrace serve`."""

import asyncio
import hmac
import os
import signal
import socket
from collections.abc import Callable
from typing import Any

from aiohttp import web
from msgspec import Raw
from pydantic import ByteSize, Field

from headrace.core import codec, secrets
from headrace.core.settings import Seconds, Settings
from headrace.core.step import Step
from headrace.processors.http import protocol
from headrace.processors.http.host import Host

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_CLOSING_SECONDS = 5.0


class Limits(Settings):
    max_request: ByteSize = Field(gt=0)
    grace: Seconds = Field(gt=0)


class Server:
    def __init__(self, step: Step, token: str, limits: Limits) -> None:
        """Sets the step up. With an empty `token`, callers need none."""
        secrets.notice("token", token)
        self._authorization = os.fsencode(f"Bearer {token}") if token else None
        self._max_request = limits.max_request
        self._grace = limits.grace
        self._host = Host(step)

    def run(self, listener: socket.socket, ready: Callable[[str], None]) -> None:
        """Serve until SIGINT or SIGTERM, finish the requests under way, and close the step."""
        try:
            asyncio.run(self._serve(listener, ready))
        finally:
            self._host.close(max(self._grace, _CLOSING_SECONDS))

    async def _serve(self, listener: socket.socket, ready: Callable[[str], None]) -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        for number in _STOP_SIGNALS:
            loop.add_signal_handler(number, stop.set)
        app = web.Application(client_max_size=self._max_request)
        app.add_routes([web.post("/", self._process), web.get("/healthz", _health)])
        # aiohttp waits this long twice over before it cancels a handler.
        patience = self._grace / 2
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=patience
        )
        await runner.setup()
        try:
            site = web.SockSite(runner, listener, backlog=1024)
            await site.start()
            ready(site.name)
            await stop.wait()
            for number in _STOP_SIGNALS:  # A second signal ends the process at once.
                loop.remove_signal_handler(number)
                signal.signal(number, signal.SIG_DFL)
        finally:
            await runner.cleanup()

    async def _process(self, request: web.Request) -> web.Response:
        if self._authorization:
            given = request.headers.get("Authorization", "").encode(errors="surrogateescape")
            if not hmac.compare_digest(given, self._authorization):
                challenge = {"WWW-Authenticate": "Bearer"}
                raise web.HTTPUnauthorized(text="the token is missing or wrong", headers=challenge)
        # A web page cannot send this type to another origin unasked, so it cannot call the step.
        if request.content_type != protocol.CONTENT_TYPE:
            raise web.HTTPUnsupportedMediaType(text=f"send {protocol.CONTENT_TYPE}")
        documents, params = _read(await request.read())
        reply = protocol.Reply(protocol.VERSION, await self._host.answer(documents, params))
        return web.Response(body=codec.encode(reply), content_type=protocol.CONTENT_TYPE)


def _read(body: bytes) -> tuple[list[Raw], dict[str, Any]]:
    try:
        if (version := protocol.read_version(body).version) != protocol.VERSION:
            raise web.HTTPNotImplemented(text=f"version {version} is not {protocol.VERSION}")
        request = protocol.read_request(body)
        return request.documents, protocol.read_object(request.params)
    except protocol.READ_ERRORS as error:
        raise web.HTTPBadRequest(text=f"the request breaks the protocol: {error}") from None


async def _health(request: web.Request) -> web.Response:
    return web.Response(text="ok\n")
