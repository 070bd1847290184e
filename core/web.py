"""What every client of other people's web servers needs: limits, manners and plain words."""

import asyncio
import re
import time
from datetime import UTC
from email.utils import parsedate_to_datetime
from importlib.metadata import version

import aiohttp

from headrace.core import secrets

USER_AGENT = f"Headrace/{version('headrace')}"
REDIRECTS = (301, 302, 303, 307, 308)
MOST_REDIRECTS = 10
ERROR_BYTES = 64 << 10
"""How much of a refusal is worth reading."""

_LONGEST_WAIT = 86_400.0
_EXCERPT = 300
_TAGS = re.compile(r"</?[a-zA-Z!?][^<>]*>")


class Pace:
    """Keeps requests to one server apart."""

    def __init__(self, interval: float) -> None:
        self.interval = interval
        self._not_before = 0.0
        self._queue = asyncio.Lock()

    @property
    def wait(self) -> float:
        return max(self._not_before - time.monotonic(), 0.0)

    def hold(self, seconds: float) -> None:
        until = time.monotonic() + min(seconds, _LONGEST_WAIT)
        self._not_before = max(self._not_before, until)

    async def turn(self) -> None:
        async with self._queue:
            while self.wait:
                await asyncio.sleep(self.wait)
            self.hold(self.interval)


def session(
    connector: aiohttp.TCPConnector | None = None, connect_seconds: float | None = None
) -> aiohttp.ClientSession:
    """It keeps no cookies, and leaves the limits on time and on connections to the caller."""
    return aiohttp.ClientSession(
        connector=connector or aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(total=None, connect=connect_seconds),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": USER_AGENT},
    )


async def read_body(response: aiohttp.ClientResponse, limit: int) -> bytes:
    """The body, abandoned as soon as it is over the limit."""
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > limit:
            break
    return bytes(body)


def excerpt(body: bytes) -> str:
    """The start of a body, on one line, to quote in a message."""
    # Masked before it is cut, or half a secret would get through.
    text = secrets.redact(body[:ERROR_BYTES].decode(errors="replace"))
    if text.lstrip().startswith("<"):
        text = _TAGS.sub(" ", text)
    return " ".join(text.split())[:_EXCERPT] or "no text"


def is_passing(status: int) -> bool:
    return status in (408, 425, 429) or status >= 500


def retry_after(response: aiohttp.ClientResponse) -> float:
    """The seconds that the server asks for, up to a day; 0 if it does not say."""
    asked = response.headers.get("Retry-After", "")
    try:
        seconds = float(asked)
    except ValueError:
        try:
            date = parsedate_to_datetime(asked)
            seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time()
        except (ValueError, OverflowError):
            return 0.0
    return min(seconds, _LONGEST_WAIT) if seconds > 0 else 0.0


def explain(error: Exception) -> str:
    """Why an exchange failed. aiohttp's own words may quote the URL, credentials included."""
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return "did not accept a connection in time"
    if isinstance(error, aiohttp.ClientSSLError):
        return f"cannot be reached over TLS: {error.os_error}"
    if isinstance(error, aiohttp.ClientConnectorError):
        return f"cannot be reached: {error.os_error}"
    if isinstance(error, TimeoutError):
        return "gave no whole answer in time"
    if isinstance(error, aiohttp.ClientResponseError):
        return "did not answer in HTTP"
    return f"broke off its answer ({type(error).__name__})"
