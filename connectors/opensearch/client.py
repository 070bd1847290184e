"""Blocking requests to a cluster, from any thread."""

import asyncio
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

import aiohttp
import msgspec
from yarl import URL

from headrace.connectors.opensearch import faults
from headrace.connectors.opensearch.connection import Connection
from headrace.core import web
from headrace.core.errors import DestinationError

Result = TypeVar("Result")

_CONNECT_SECONDS = 5
_NODE_IS_DOWN = (502, 503, 504)


class Client:
    def __init__(self, connection: Connection) -> None:
        self._nodes, self._turn = connection.nodes(), 0
        self._seconds = connection.timeout
        try:
            self._tls = connection.tls()
        except OSError as error:
            files = connection.ca_file, connection.cert_file, connection.key_file
            named = ", ".join(str(file) for file in files if file)
            raise DestinationError(f"cannot set up TLS from {named}: {error}") from None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="index", daemon=True)
        self._thread.start()
        self._session = self._wait_for(self._connect())

    def ask(self, method: str, path: str, body: object = None, shape: Any = dict) -> Any:
        """The reply, as a `shape`. `path` is quoted already; a body of bytes is lines of JSON.

        Raises as `faults.of_request` says, and ConnectionError if no node answers.
        """
        node, status, text = self._wait_for(self._ask_any_node(method, path, body))
        error: object = text.decode(errors="replace") if status != 200 else "an unexpected reply"
        with suppress(ValueError, KeyError):
            if status == 200:
                return msgspec.json.decode(text, type=shape)
            error = msgspec.json.decode(text, type=dict)["error"]
        raise faults.of_request(node, status, error)

    def close(self) -> None:
        self._wait_for(self._disconnect())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _wait_for(self, work: Coroutine[None, None, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _connect(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls or True),
            timeout=aiohttp.ClientTimeout(total=self._seconds, connect=_CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            # Else the server spends time on compressing replies that are small already.
            skip_auto_headers=["Accept-Encoding"],
        )

    async def _disconnect(self) -> None:
        under_way = asyncio.all_tasks() - {asyncio.current_task()}
        for request in under_way:
            request.cancel()
        await asyncio.gather(*under_way, return_exceptions=True)
        await self._session.close()

    async def _ask_any_node(self, method: str, path: str, body: object) -> tuple[str, int, bytes]:
        """Stays with one node for as long as it answers. Every request is safe to repeat."""
        kind = "application/x-ndjson" if isinstance(body, bytes) else "application/json"
        data = body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)
        first, failures = self._turn, []
        for turn in range(first, first + len(self._nodes)):
            node, headers = self._nodes[turn % len(self._nodes)]
            try:
                async with self._session.request(
                    method,
                    URL(node + path, encoded=True),
                    data=data,
                    headers={"Content-Type": kind, **headers},
                    allow_redirects=False,
                ) as response:
                    text = await response.read()
            except (aiohttp.ClientError, OSError) as error:
                failures.append(f"{node} {self._explain(error)}")
                continue
            if response.status not in _NODE_IS_DOWN or turn == first + len(self._nodes) - 1:
                self._turn = turn % len(self._nodes)
                return node, response.status, text
        raise ConnectionError("; ".join(failures))

    def _explain(self, error: Exception) -> str:
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            return (
                f"has a certificate that is not trusted: {error.certificate_error}. See `ca_file`"
            )
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return web.explain(error)
        if isinstance(error, TimeoutError):
            return f"did not answer within {self._seconds:g} s (`timeout`)"
        hint = "If it always does, it may want https, or a `cert_file`"
        return f"broke off the request ({type(error).__name__}). {hint}"
