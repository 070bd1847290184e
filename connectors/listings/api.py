"""`type: api`: any listing in JSON, described in the job file."""

import logging
import re
from datetime import date
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qs, urljoin, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from headrace.connectors.listings.pages import Credentials, Cursor, Page, Record, Reply, Request
from headrace.connectors.listings.source import ListingSource, Secret
from headrace.core import urls
from headrace.core.fields import MISSING, lookup, without
from headrace.core.settings import Settings, problem

log = logging.getLogger(__name__)

_CREDENTIAL = re.compile(r"((^|[-_.]|api)key|token|secret|password|mailto)$", re.IGNORECASE)
_HEADER = "$headers."


def _as_texts(given: object) -> list[str]:
    values = given if isinstance(given, list) else [given]
    if not all(isinstance(value, str | int | float | date) for value in values):
        raise ValueError("should be text, a number, a date, or a list of them")
    return list(map(_as_text, values))


def _as_text(value: object) -> str:
    if isinstance(value, date):  # YAML read it from ISO 8601, which `str` does not write.
        return value.isoformat().replace("+00:00", "Z")
    return str(value).lower() if isinstance(value, bool) else str(value)


_Plain = str | float | bool
Texts = Annotated[
    list[str], BeforeValidator(_as_texts, json_schema_input_type=_Plain | list[_Plain])
]
Trimmed = Annotated[str, AfterValidator(str.strip)]
HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")]


class Paging(Settings):
    """How to ask for the next page."""

    type: Literal["cursor", "link", "offset", "page"]
    """A `cursor` or a `link` is read from each answer. An `offset` counts entries and a `page`
    pages, which must then hold `page_size` entries."""
    param: str | None = None
    """The query parameter for the cursor, offset or page number. The default is `type`."""
    size_param: str | None = None
    """The query parameter that takes `page_size`."""
    next: str | None = None
    """Where an answer has the next cursor or link. For a link the default is the Link header."""
    first: str | int | None = None
    """The first cursor, if one is needed; the first offset, 0; the first page's number, 1."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.type == "cursor" and not self.next:
            raise problem("is missing: the path of the next cursor, such as meta.next", "next")
        if self.is_counted and not str(self.first or 0).isdecimal():
            raise problem("should be a whole number", "first")
        return self

    @property
    def is_counted(self) -> bool:
        return self.type in ("offset", "page")


class Fields(Settings):
    """Dotted paths into an entry. What they leave of it is the metadata."""

    id: str = "id"
    """Names the entry. One without is filtered."""
    title: str = "title"
    """Becomes `title`."""
    abstract: str = "abstract"
    """Becomes `abstract`."""
    url: str = "url"
    """Becomes `url`."""


class ApiSource(ListingSource):
    """Any paged listing in JSON."""

    paging: Paging
    """How to ask for the next page."""
    records: str = ""
    """The path of the list of entries, unless the answer is that list."""
    total: str | None = None
    """The path of the listing's size, or `$headers.NAME`. Without it, an empty page that comes
    twice is the end."""
    fields: Fields = Fields()
    """Where an entry has the parts of a record."""
    params: dict[str, Texts] = Field(default={}, repr=False)
    """Query parameters. Those whose names end in `key`, `token`, `secret`, `password` or `mailto`
    are treated as secrets."""
    secret_params: dict[str, Trimmed] = Field(default={}, repr=False)
    """More query parameters that are treated as secrets."""
    headers: dict[HeaderName, Trimmed] = Field(default={}, repr=False)
    """Sent with each request. Their values are treated as secrets."""
    token: Secret = None
    """Sent as a bearer token."""

    @property
    def first(self) -> Cursor:
        return 0 if self.paging.is_counted else ""

    def credentials(self) -> Credentials:
        params = {name: values[-1] for name, values in self._params(are_secret=True).items()}
        headers = dict(self.headers)
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        elif login := urls.login(self.url):
            headers["Authorization"] = login
        return Credentials({**params, **self.secret_params}, headers)

    def request(self, cursor: Cursor) -> Request:
        paging = self.paging
        if paging.type == "link" and cursor:
            return Request(str(cursor))
        params: dict[str, Any] = self._params(are_secret=False)
        if paging.size_param:
            params[paging.size_param] = self.page_size
        name = paging.param or paging.type
        if paging.type == "offset":
            params[name] = int(cursor) + int(paging.first or 0)
        elif paging.type == "page":
            first = 1 if paging.first is None else int(paging.first)
            params[name] = int(cursor) // self.page_size + first
        elif paging.type == "cursor":
            params[name] = cursor or paging.first
        return Request(urls.without_login(self.url)._replace(query="").geturl(), params)

    def parse(self, reply: Reply, cursor: Cursor) -> Page:
        body, is_first = reply.json(), cursor == self.first

        def find(path: str) -> Any:
            if path.startswith(_HEADER):
                return reply.headers.get(path.removeprefix(_HEADER), MISSING)
            return lookup(body, path) if path else body

        if not isinstance(entries := find(self.records), list):
            place = f"at {self.records}" if self.records else "at its top"
            raise ValueError(f"it has no list {place}. Check `records`")
        total = find(self.total) if self.total else None
        if is_first and total is MISSING:
            raise ValueError(f"it has no {self.total}. Check `total`")
        total = None if total is None or total is MISSING else int(total)
        objects = [entry for entry in entries if isinstance(entry, dict)]
        if is_first and objects and all(lookup(e, self.fields.id) is MISSING for e in objects):
            raise ValueError(f"no entry has the field {self.fields.id}. Check `fields.id`")
        if self.paging.is_counted:
            return Page(entries, self._offset_after(int(cursor), len(entries), total), total)

        following = find(self.paging.next) if self.paging.next else reply.next_link
        if following is MISSING and is_first and entries and total != len(entries):
            log.warning("%s has no %s, so it ends with its first page", self, self.paging.next)
        if following is MISSING or following is None or following is False or following == "":
            return Page(entries, None, total)
        if not isinstance(following, str | int):
            raise ValueError(f"{self.paging.next} is neither text nor a whole number")
        is_link = self.paging.type == "link"
        return Page(
            entries, urljoin(reply.url, str(following)) if is_link else str(following), total
        )

    def record(self, entry: Any) -> Record:
        if not isinstance(entry, dict):
            raise TypeError("it is not an object")
        found: dict[str, Any] = {"id": None}
        rest = entry
        for name, path in self.fields:
            if (value := lookup(entry, path)) is not MISSING and value is not None:
                found[name] = value
        # From the back, so that taking one item out of a list does not move another.
        for path in sorted({path for _, path in self.fields}, reverse=True):
            rest = without(rest, path)
        return Record(**found, metadata=rest)

    def _params(self, are_secret: bool) -> dict[str, list[str]]:
        given = parse_qs(urlsplit(self.url).query, keep_blank_values=True) | self.params
        return {
            name: values
            for name, values in given.items()
            if values and bool(_CREDENTIAL.search(name)) == are_secret
        }

    def _offset_after(self, offset: int, count: int, total: int | None) -> int:
        if self.paging.type == "offset":
            return offset + count
        start = offset - offset % self.page_size
        is_uneven = count and count != self.page_size and total and start + count < total
        if is_uneven or count > self.page_size:
            raise ValueError(
                f"it has {count} entries, and pages are counted in {self.page_size}s. "
                f"If that is the service's size, set `page_size: {count}`"
            )
        return start + self.page_size
