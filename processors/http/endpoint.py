"""One address of a remote processor, with its credentials kept apart from its name."""

from collections.abc import Mapping
from urllib.parse import parse_qsl

from headrace.core import secrets, urls
from headrace.core.errors import ErrorInfo, StepError
from headrace.processors.http.protocol import CONTENT_TYPE, WireError


class Endpoint:
    def __init__(self, url: str, headers: Mapping[str, str], token: str | None) -> None:
        bare = urls.without_login(url)
        self.url = bare.geturl()
        self.name = bare._replace(query="").geturl()
        """Safe to show."""

        given = {name.lower(): value for name, value in headers.items()}
        login = urls.login(url)
        if token:
            given["authorization"] = f"Bearer {token}"
        elif login:
            given["authorization"] = login
        self.headers = {"content-type": CONTENT_TYPE, **given}

        # A server may echo what it was sent, and any header's name may stand for a credential.
        secrets.notice("secret", [*given.values(), bare.query])
        secrets.notice("", dict(parse_qsl(bare.query)))

    def fault(self, kind: str, message: str, passing: bool = True) -> StepError:
        """A failure that we saw, as opposed to one that the processor reported."""
        message = secrets.redact(f"{self.name} {message}")
        return StepError(ErrorInfo(type=kind, message=message, address=self.name, passing=passing))

    def reported(self, error: WireError) -> StepError:
        info = ErrorInfo(
            type=secrets.redact(error.type)[:200],
            message=secrets.redact(error.message or ""),
            stack=secrets.redact(error.stack or ""),
            origin="remote",
            language=(error.language or "unknown")[:50],
            address=self.name,
            passing=error.passing,
        )
        return StepError(info)
