"""Web addresses in settings, which may hold a password. No message quotes one."""

from base64 import b64encode
from contextlib import suppress
from urllib.parse import SplitResult, unquote, urlsplit

from headrace.core import secrets


def check(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    raise ValueError(
        "should be a URL such as https://HOST:PORT. "
        "In a password, write / as %2F, ? as %3F and # as %23."
    )


def without_login(url: str) -> SplitResult:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="")


def basic(user: str, password: str) -> str:
    """The value of an Authorization header."""
    secrets.notice("password", password)
    return f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}"


def login(url: str) -> str | None:
    """`basic`, for the user and password in a URL."""
    parts = urlsplit(url)
    if parts.username is None:
        return None
    return basic(unquote(parts.username), unquote(parts.password or ""))
