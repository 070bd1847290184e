"""`type: http`: a processor in another process, in any language."""

import asyncio
import re
from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, PositiveInt, model_validator

from headrace.core import codec, urls
from headrace.core.settings import Seconds, as_list, problem
from headrace.core.step import Step
from headrace.processors.http.protocol import WRITE_ERRORS

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def _header_value(value: str) -> str:
    # A secret that was read from a file tends to end in a line break.
    value = value.strip()
    if not value.isprintable():
        raise ValueError("should be one line of text")
    return value


HeaderValue = Annotated[str, AfterValidator(_header_value)]
Urls = Annotated[list[Annotated[str, AfterValidator(urls.check)]], BeforeValidator(as_list)]


class HttpStep(Step):
    """Calls a processor in another process, in any language."""

    url: Urls = Field(min_length=1, repr=False)
    """One address, or several of the same processor, which take turns and stand in for each other.
    `user:password@` is sent as basic authentication."""
    token: HeaderValue | None = Field(default=None, repr=False)
    """Sent as a bearer token."""
    headers: dict[str, HeaderValue] = Field(default={}, repr=False)
    """Sent with each request. Their values are treated as secrets."""
    max_reply: ByteSize = Field(default=ByteSize(64 << 20), gt=0)
    """The largest reply that is read. A batch with a larger one is sent again in halves."""

    timeout: Annotated[Seconds, Field(gt=0)] = 30
    """For one batch, from connecting to the last byte, over all addresses."""
    concurrency: PositiveInt = 4
    """Requests under way at once, in each worker."""
    batch: PositiveInt = 64
    """Documents in a request."""

    @model_validator(mode="after")
    def _check_request(self) -> Self:
        for name in self.headers:
            if not _HEADER_NAME.fullmatch(name):
                raise problem("a header's name has only letters, digits and hyphens", "headers")
        try:
            codec.encode(self.params)
        except WRITE_ERRORS as error:
            raise problem(f"cannot be sent as JSON: {error}", "params") from None
        return self

    def open(self) -> Callable[..., Any]:
        from headrace.processors.http.client import Client

        return Client(self)

    def check(self) -> None:
        """Raise ConfigError unless every address answers an empty batch."""
        from headrace.processors.http.client import Client

        asyncio.run(Client(self).check())
