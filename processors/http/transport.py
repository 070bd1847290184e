"""One HTTP exchange with a remote processor, bounded in time and size."""

import asyncio

import aiohttp

from headrace.core import web
from headrace.processors.http.endpoint import Endpoint

_LONGEST_CONNECT = 5.0

# Only these can be about what was sent. Any other status would meet every document alike.
_ABOUT_DOCUMENTS = (400, 422)
_ADVICE = {
    401: "Check the step's `token` or `headers`.",
    403: "Check the step's `token` or `headers`.",
    404: "Check the step's `url`.",
    405: "Check the step's `url`.",
    **dict.fromkeys(range(300, 400), "Redirects are not followed; put the final address in `url`."),
}


class TooLarge(Exception):
    """The request or its reply is over a limit, which fewer documents may not be."""


class Transport:
    """A pool of connections. It belongs to the event loop that first uses it."""

    def __init__(self, max_reply: int, connect_seconds: float) -> None:
        self._max_reply = max_reply
        self._connect_seconds = min(connect_seconds, _LONGEST_CONNECT)
        self._session: aiohttp.ClientSession | None = None

    async def post(self, endpoint: Endpoint, body: bytes, deadline: float) -> bytes:
        """The body of a 200 reply. Raises StepError, TooLarge, or TimeoutError at the deadline."""
        session = self._session = self._session or web.session(None, self._connect_seconds)
        async with asyncio.timeout_at(deadline):
            try:
                async with session.post(
                    endpoint.url, data=body, headers=endpoint.headers, allow_redirects=False
                ) as response:
                    status = response.status
                    limit = self._max_reply if status == 200 else web.ERROR_BYTES
                    reply = await web.read_body(response, limit)
            except (aiohttp.ClientError, OSError) as error:
                said = f"{web.explain(error)}. Is it running, at the step's `url`?"
                raise endpoint.fault("ConnectionError", said) from None
        if status == 413:
            raise TooLarge("refused the document as too large. Raise the server's limit.")
        if status != 200:
            message = f"answered {status} ({web.excerpt(reply)}). {_ADVICE.get(status, '')}"
            raise endpoint.fault("HttpError", message.rstrip(), status not in _ABOUT_DOCUMENTS)
        if len(reply) > limit:
            raise TooLarge(f"answered with more than {limit:,} bytes. Raise `max_reply`.")
        return reply

    async def close(self) -> None:
        if self._session:
            await self._session.close()
