"""Calls an OpenAI-compatible endpoint, and tells its faults from those of a document."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import aiohttp
import msgspec
from yarl import URL

from headrace.core import codec, usage, web
from headrace.core.api_settings import ApiSettings
from headrace.core.errors import ConfigError, ErrorInfo, StepError
from headrace.core.pauses import Wait

_MAX_REPLY = 64 << 20
_CHECK_SECONDS = 15
_PROBE_INTERVAL = 1.0
_LONGEST_BACKOFF = 60.0
_MAYBE_THE_DOCUMENT = (400, 413, 422)
_ADVICE = {
    401: "Check the step's `api_key`.",
    403: "Check the step's `api_key`.",
    404: "Check the step's `url` and `model`.",
    **dict.fromkeys(range(300, 400), "Redirects are not followed; put the final address in `url`."),
}


class Tokens(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None

    @property
    def total(self) -> int:
        return (self.prompt_tokens or 0) + (self.completion_tokens or 0)


class Reply(msgspec.Struct, kw_only=True):
    usage: Tokens | None = None


R = TypeVar("R", bound=Reply)


class _Refused(StepError):
    """The request was not accepted, because of either the document or the settings."""


class ApiClient(Generic[R]):
    """It belongs to the event loop that first uses it."""

    def __init__(
        self,
        settings: ApiSettings,
        path: str,
        reply: type[R],
        probe: dict[str, Any],
        on_probe: Callable[[R], None] = lambda reply: None,
    ) -> None:
        """`probe` is a request with the same settings as any other, and no document in it."""
        base = URL(str(settings.url))
        self._url = base.with_path(f"{base.path.rstrip('/').removesuffix(path)}{path}")
        self.address = str(self._url)
        self._url = self._url.with_query(base.query)
        self._headers = {"Content-Type": "application/json", **settings.headers}
        if settings.api_key:
            self._headers["Authorization"] = f"Bearer {settings.api_key}"
        self._model, self._probe, self._on_probe = settings.model, probe, on_probe
        self._decode = msgspec.json.Decoder(reply).decode
        self._session: aiohttp.ClientSession | None = None
        self._probing = asyncio.Lock()
        self._failed_at = self._worked_at = self._probed_at = 0.0
        self._outage: ErrorInfo | None = None
        self._backoff = 1.0

    async def ask(self, request: dict[str, Any]) -> R:
        """Raises Wait, or StepError: a passing one unless the document is proven at fault."""
        try:
            return await self._exchange(request)
        except _Refused as refused:
            # Servers also answer 400 to an unknown model, a bad key or an option that they lack.
            await self.vouch()
            raise self.fault("RequestRefused", refused.info.message, passing=False) from None

    async def vouch(self) -> None:
        """Raises as `ask` does, unless the endpoint has worked since it last failed."""
        failed_at = self._failed_at
        async with self._probing:
            if self._worked_at >= failed_at:
                return
            if self._outage and time.monotonic() < self._probed_at + _PROBE_INTERVAL:
                raise StepError(self._outage)
            try:
                self._on_probe(await self._exchange(self._probe))
            except StepError as error:
                self._outage = self.fault(error.info.type, error.info.message).info
                self._probed_at = time.monotonic()
                raise StepError(self._outage) from None

    async def check(self) -> None:
        """Raises ConfigError unless the endpoint works with these settings. Closes the client."""
        try:
            async with asyncio.timeout(_CHECK_SECONDS):
                await self._exchange(self._probe)
        except TimeoutError:
            raise ConfigError(f"{self.address} gave no answer in {_CHECK_SECONDS} s") from None
        except (StepError, Wait) as error:
            raise ConfigError(
                error.info.message if isinstance(error, StepError) else str(error)
            ) from None
        finally:
            await self.aclose()

    async def aclose(self) -> None:
        if session := self._session:
            self._session = None
            await session.close()

    def fault(self, kind: str, message: str, passing: bool = True) -> StepError:
        if not message.startswith(self.address):
            message = f"{self.address} {message}"
        return StepError(
            ErrorInfo(type=kind, message=message, address=self.address, passing=passing)
        )

    async def _exchange(self, request: dict[str, Any]) -> R:
        body, began = codec.encode(request), time.monotonic()
        try:
            reply = self._read(*await self._post(body))
        except (StepError, asyncio.CancelledError):
            self._failed_at = time.monotonic()
            raise
        self._worked_at, self._outage, self._backoff = max(began, self._worked_at), None, 1.0
        tokens = reply.usage or Tokens()
        usage.add(
            self._model,
            prompt_tokens=tokens.prompt_tokens or 0,
            completion_tokens=tokens.completion_tokens or 0,
        )
        return reply

    async def _post(self, body: bytes) -> tuple[aiohttp.ClientResponse, bytes]:
        self._session = self._session or web.session()
        try:
            async with self._session.post(
                self._url, data=body, headers=self._headers, allow_redirects=False
            ) as response:
                usage.add(self._model, requests=1)
                return response, await web.read_body(response, _MAX_REPLY)
        except (aiohttp.ClientError, OSError) as error:
            raise self.fault("ConnectionError", web.explain(error)) from None

    def _read(self, response: aiohttp.ClientResponse, body: bytes) -> R:
        status = response.status
        if status == 200:
            try:
                return self._decode(body)
            except (ValueError, RecursionError) as error:
                said = f"did not answer as an OpenAI-compatible endpoint ({error})"
                raise self.fault("ProtocolError", f"{said}: {web.excerpt(body)}") from None
        said = f"answered {status} ({web.excerpt(body)}). {_ADVICE.get(status, '')}".rstrip()
        # OpenAI's answer to one request that is over the limit for a whole minute.
        if status in _MAYBE_THE_DOCUMENT or (status == 429 and "request too large" in said.lower()):
            raise _Refused(self.fault("HttpError", said).info)
        asked = web.retry_after(response)
        if status == 429 or (status == 503 and asked):
            seconds, self._backoff = (
                asked or self._backoff,
                min(2 * self._backoff, _LONGEST_BACKOFF),
            )
            raise Wait(seconds, f"the endpoint asks to wait: {self.address} {said}")
        raise self.fault("HttpError", said)
