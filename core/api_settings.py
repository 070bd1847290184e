"""Where an OpenAI-compatible endpoint is, and how to sign in to it."""

from typing import Annotated, Self

from pydantic import Field, HttpUrl, StringConstraints, model_validator

from headrace.core import secrets
from headrace.core.settings import Settings, problem

# A key that was read from a file tends to end in a line break.
_Line = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^\s*[ -~]*\s*$")]
_HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")]


class ApiSettings(Settings):
    model: Annotated[str, Field(min_length=1)]
    """The endpoint's name for it."""
    url: HttpUrl | None = Field(default=None, repr=False)
    """What comes before `/chat/completions` or `/embeddings`. It usually ends in `/v1`."""
    api_key: _Line | None = Field(default=None, repr=False)
    """Sent as a bearer token."""
    headers: dict[_HeaderName, _Line] = Field(default={}, repr=False)
    """Sent with each request. Their values are treated as secrets."""

    @model_validator(mode="after")
    def _guard_credentials(self) -> Self:
        if self.url is None:
            if self.api_key or self.headers:
                raise problem("is missing, and `api_key` and `headers` are for an endpoint", "url")
            return self
        if self.url.username or self.url.password:
            raise problem("should hold no credentials. Use `api_key` or `headers`.", "url")
        query = [value for name, value in self.url.query_params() if "version" not in name]
        secrets.notice("secret", [self.api_key, *self.headers.values(), *query])
        return self
