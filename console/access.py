"""Who may read and who may act, and what keeps other web sites out."""

import hmac
import ipaddress
import re
from asyncio import Transport
from weakref import WeakKeyDictionary

from aiohttp import web

from headrace.console import callers

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-store",
}

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:\[\]]+))(?::\d+)?")
_PROXIED = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")


class Refusal(Exception):
    """Its message is for anyone to see."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Access:
    def __init__(self, token: str, is_loopback: bool) -> None:
        self._token, self._is_loopback = _as_bytes(token), is_loopback
        self._is_own: WeakKeyDictionary[Transport, bool] = WeakKeyDictionary()

    def has_token(self, request: web.Request) -> bool:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(_as_bytes(given), self._token)

    def reveals(self, request: web.Request) -> bool:
        """Whether the answer may hold payloads."""
        if self.has_token(request):
            return True
        line = request.transport
        if not (self._is_loopback and line) or any(name in request.headers for name in _PROXIED):
            return False
        if line not in self._is_own:
            self._is_own[line] = callers.is_own(*map(line.get_extra_info, ("peername", "sockname")))
        return self._is_own[line]

    def admit_to_page(self, request: web.Request) -> None:
        """The page holds no data, so a link from any site may lead to it."""
        if self._is_loopback and _may_be_rebound(request):
            raise Refusal(403, "Open this console as localhost, or by its IP address.")

    def admit_to_api(self, request: web.Request) -> None:
        self.admit_to_page(request)
        if _is_from_another_site(request):
            raise Refusal(403, "Requests from other web sites are refused.")
        # Off loopback there is no telling the host's own names from an attacker's.
        if request.method not in ("GET", "HEAD") or _may_be_rebound(request):
            self._require(self.has_token(request))

    def admit_to_payloads(self, request: web.Request) -> None:
        self._require(self.reveals(request))

    def _require(self, is_allowed: bool) -> None:
        if not is_allowed:
            raise Refusal(401, "This needs the token, as `Authorization: Bearer TOKEN`.")


def _may_be_rebound(request: web.Request) -> bool:
    """Another site can point a name of its own at this server, and is then the same origin."""
    if not (match := _HOST.fullmatch(request.headers.get("Host", "").lower())):
        return True
    try:
        ipaddress.ip_address(match[1] or match[2])
    except ValueError:
        return match[2] != "localhost"
    return False


def _is_from_another_site(request: web.Request) -> bool:
    # The browser's own word comes first, since a proxy may have changed the Host.
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2].lower() != request.host.lower()


def _as_bytes(text: str) -> bytes:
    return text.strip().encode(errors="surrogateescape")
