"""Fetches one page: politely, within limits, and with credentials for the service alone."""

import asyncio
import re
from typing import TYPE_CHECKING

import aiohttp
from yarl import URL

from headrace.connectors.listings.items import UNREADABLE
from headrace.connectors.listings.pages import (
    Cursor,
    MalformedPage,
    Page,
    Reply,
    StaleCursor,
    Unreachable,
)
from headrace.core import secrets, web
from headrace.core.errors import SourceError

if TYPE_CHECKING:
    from headrace.connectors.listings.source import ListingSource

_STALE = (400, 404, 409, 410, 422)


class Client:
    """It belongs to the event loop that makes it."""

    def __init__(self, source: "ListingSource") -> None:
        self.pace = web.Pace(source.interval)
        self._source = source
        self._home = URL(source.url)
        self._credentials = credentials = source.credentials()
        self._params = {name: value for name, value in credentials.params.items() if value}
        self._headers = {name: value for name, value in credentials.headers.items() if value}
        self._session = web.session()

    async def aclose(self) -> None:
        await self._session.close()

    async def page(self, cursor: Cursor) -> Page:
        """One try."""
        source = self._source
        request = source.request(cursor)
        params = {name: value for name, value in request.params.items() if value is not None}
        try:
            reply = await self._follow(URL(request.url).update_query(params), cursor)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            if isinstance(error, ValueError) and not isinstance(error, OSError):  # Not of TLS.
                raise MalformedPage(f"{source} leads on to something that is no URL") from None
            raise Unreachable(f"{source} {web.explain(error)}") from None
        try:
            page = source.parse(reply, cursor)
            if not isinstance(page.entries, list | tuple):
                raise TypeError("its entries are not a list")
            if not isinstance(page.total, int | None):
                raise TypeError("its total is not a whole number")
            if not isinstance(page.next, Cursor | None):
                raise TypeError("its cursor is neither text nor a whole number")
        except (*UNREADABLE, SyntaxError, MalformedPage) as error:  # XML raises SyntaxError.
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            said = f"{source} sent a malformed page: {cause}. It reads: "
            raise MalformedPage(secrets.redact(said) + web.excerpt(reply.body)) from None
        return page

    async def _follow(self, url: URL, cursor: Cursor) -> Reply:
        source = self._source
        for _ in range(web.MOST_REDIRECTS):
            url = self._without_credentials(url)
            response, body = await self._get(url)
            if response.status not in web.REDIRECTS or "Location" not in response.headers:
                break
            url = url.join(URL(response.headers["Location"]))
        else:
            raise SourceError(f"{source} redirects without end. Check the source's `url`.")

        if not 200 <= response.status < 300:
            raise self._refusal(response, body, cursor)
        if len(body) > source.max_page_bytes:
            raise SourceError(
                f"{source} sent a page of more than {source.max_page_bytes:,} bytes. "
                "Lower `page_size`, or raise `max_page_bytes`."
            )
        link = response.links.get("next")
        following = link and str(self._without_credentials(URL(link["url"])))
        return Reply(str(url), self._credentials.masked(body), response.headers, following or None)

    def _without_credentials(self, url: URL) -> URL:
        """A link may echo them."""
        url = url.with_user(None)
        is_echo = self._params.keys() & url.query.keys()
        return url.without_query_params(*self._params) if is_echo else url

    async def _get(self, url: URL) -> tuple[aiohttp.ClientResponse, bytes]:
        source, home = self._source, self._home
        if url.scheme not in ("http", "https") or url.host not in (home.host, *source.other_hosts):
            raise SourceError(
                f"{source} leads on to another host, {url.host}. To follow it there, without "
                "credentials, add it to the source's `other_hosts`."
            )
        is_upgrade = home.is_default_port() and (url.scheme, url.port) == ("https", 443)
        is_home = url.host == home.host and (
            is_upgrade or (url.scheme, url.port) == (home.scheme, home.port)
        )
        await self.pace.turn()
        async with (
            asyncio.timeout(source.timeout),
            self._session.get(
                url.extend_query(self._params) if is_home else url,
                headers=self._headers if is_home else None,
                proxy=source.proxy,
                allow_redirects=False,
            ) as response,
        ):
            limit = source.max_page_bytes if response.status < 300 else web.ERROR_BYTES
            body = await web.read_body(response, limit)
        self.pace.hold(max(web.retry_after(response), _announced_interval(response)))
        return response, body

    def _refusal(self, response: aiohttp.ClientResponse, body: bytes, cursor: Cursor) -> Exception:
        source, status = self._source, response.status
        said = f"{source} answered {status} ({web.excerpt(body)})"
        # Some services say "slow down" with 403.
        if web.is_passing(status) or (status == 403 and web.retry_after(response)):
            asked = web.retry_after(response)
            return Unreachable(f"{said}, and asks for a wait of {asked:,.0f} s" if asked else said)
        if status in _STALE and isinstance(cursor, str) and cursor != source.first:
            return StaleCursor(said)
        advice = "credentials" if status in (401, 403) else "`url` and query"
        return SourceError(f"{said}. Check the source's {advice}.")


def _announced_interval(response: aiohttp.ClientResponse) -> float:
    """From the headers with which Crossref, for one, states its rate limit."""
    limit = response.headers.get("X-Rate-Limit-Limit", "")
    span = response.headers.get("X-Rate-Limit-Interval", "").removesuffix("s")
    if re.fullmatch(r"[1-9]\d{0,8}/\d{1,4}", f"{limit}/{span}"):
        return int(span) / int(limit)
    return 0.0
