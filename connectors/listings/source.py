"""The base of paged listings. A subclass says how to ask for a page, and how to read it."""

import json
import shutil
import uuid
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import aclosing, closing
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ByteSize, Field, PositiveInt, model_validator

from headrace.connectors.context import Context
from headrace.connectors.listings.pages import (
    Credentials,
    Cursor,
    Page,
    Record,
    Reply,
    Request,
    spellings,
)
from headrace.connectors.listings.spool import Spool
from headrace.connectors.source import NOTHING, Reader, Source, Split
from headrace.core import secrets, urls
from headrace.core.errors import SourceError
from headrace.core.settings import Names, Seconds, problem
from headrace.core.step import RetryPolicy
from headrace.state.entries import Position, Progress, SplitEntry

Order = Literal["any", "newest_first", "oldest_first"]

Url = Annotated[str, AfterValidator(urls.check)]
Secret = Annotated[
    str | None, AfterValidator(lambda text: text and text.strip()), Field(repr=False)
]
"""One that was read from a file tends to end in a line break."""


class ListingSource(Source):
    """Each pass gives the records that are new or have changed. One worker reads."""

    url: Url = Field(repr=False)
    """The service's address."""
    order: Order = "any"
    """Where new entries appear. With `any`, each pass reads the whole listing."""
    page_size: Annotated[int, Field(ge=1, le=10_000)] = 100
    """Entries in one request."""
    limit: PositiveInt | None = None
    """The most records that one pass takes. The next goes on from there."""
    cap: PositiveInt | None = None
    """How deep the service lets a listing be read."""
    poll: Annotated[Seconds, Field(gt=0)] | None = None
    """From the start of one pass to that of the next. Without it a run is one pass."""
    interval: Seconds = 0.1
    """The least time between requests. `Retry-After` and `X-Rate-Limit-*` headers lengthen it."""
    timeout: Annotated[Seconds, Field(gt=0)] = 120
    """For one request, to the last byte."""
    retry: RetryPolicy = RetryPolicy(delay=1)
    """`attempts` is for malformed and empty pages; an outage is waited out."""
    patience: Seconds = 300
    """How long an outage may last, unless the job polls."""
    max_page_bytes: Annotated[ByteSize, Field(gt=0)] = ByteSize(64 << 20)
    """A larger page ends the run."""
    other_hosts: Names = []
    """Where links and redirects may lead, besides the host of `url`."""
    proxy: Url | None = Field(default=None, repr=False)
    """The URL of an HTTP proxy."""

    @property
    def first(self) -> Cursor:
        """The first page's cursor: 0 if the listing is paged by offset."""
        return ""

    @abstractmethod
    def request(self, cursor: Cursor) -> Request:
        """What to GET. A source whose first request changes is another listing."""

    @abstractmethod
    def parse(self, reply: Reply, cursor: Cursor) -> Page:
        """May raise StaleCursor. A KeyError, ValueError or the like means a malformed page."""

    @abstractmethod
    def record(self, entry: Any) -> Record:
        """A KeyError, ValueError or the like makes a dead letter of the entry.

        Leave out what changes by itself, such as a score, or each pass gives the record again.
        """

    def credentials(self) -> Credentials:
        return Credentials()

    @model_validator(mode="after")
    def _notice_credentials(self) -> Self:
        given = self.credentials()
        for name, value in (*given.params.items(), *given.headers.items()):
            if value and not value.isprintable():
                raise problem(f"the value for {name} should be one line of text")
            secrets.notice("secret", spellings(value or ""))
        return self

    @property
    def label(self) -> str:
        """The `topic` of its records."""
        return type(self).__name__.removesuffix("Source").lower()

    def __str__(self) -> str:
        bare = urls.without_login(self.url)
        return f"the listing at {bare.netloc}{bare.path}"

    @property
    def is_endless(self) -> bool:
        return self.poll is not None

    def check(self, context: Context) -> str:
        import asyncio

        from headrace.connectors.listings.client import Client

        async def first_page() -> Page:
            async with aclosing(Client(self)) as client:
                return await client.page(self.first)

        total = asyncio.run(first_page()).total
        return str(self) if total is None else f"{self}, with {total:,} entries"

    def plan(self, context: Context, progress: Progress) -> list[Split]:
        name = self._split_name()
        path, entry = _spool_path(context, name), progress.splits.get(name)
        furthest = max(progress.admitted(name)) if entry else 0
        memo = Spool.look(path)
        if entry and memo and memo.id == entry.note["spool"] and memo.end >= furthest:
            at = progress.lowest(name).position
            unread = 0 if memo.ending == "end" else max(memo.missing, 0)
            split = Split(name, self.label, None, entry, Position(at, at), memo.end + unread)
            split.warning = memo.cap_warning(self) if memo.ending == "cap" else None
            return [split]

        # Numbers go on from the furthest, so that no offset comes to mean another record.
        entry = SplitEntry(furthest, {"spool": uuid.uuid4().hex})
        split = Split(name, self.label, None, entry, Position(furthest, furthest), furthest, True)
        if furthest and not context.dedup:
            raise SourceError(
                f"{path}, which says what has been read of {self}, is missing or out of date, and "
                "without dedup its records would come twice. Put the file back, or start afresh "
                "with `headrace reset`."
            )
        if furthest:
            split.warning = f"{path} is missing or out of date, so {self} is read from its start"
        return [split]

    def open(
        self, context: Context, splits: Sequence[Split], worker: int, workers: int, drain: bool
    ) -> Reader:
        if worker or not splits:
            return NOTHING
        from headrace.connectors.listings.reader import ListingReader

        path = _spool_path(context, splits[0].name)
        return ListingReader(self, splits[0], path, polls=self.is_endless and not drain)

    def publish(self, context: Context, splits: Sequence[Split], at: Mapping[str, int]) -> None:
        for split in splits:
            if split.name in at and (path := _spool_path(context, split.name)).exists():
                with closing(Spool(path)) as spool:
                    spool.trim(split.entry.note["spool"], at[split.name])

    def forget(self, context: Context) -> None:
        shutil.rmtree(context.state_folder / "listings", ignore_errors=True)

    def _split_name(self) -> str:
        """Another query is another listing. Another key or page size is not."""
        request = self.model_copy(update={"page_size": 1}).request(self.first)
        params = {name: value for name, value in request.params.items() if value is not None}
        asked = json.dumps([request.url, params, self.order], sort_keys=True, default=str)
        return f"{self.label}/{sha256(asked.encode()).hexdigest()[:12]}"


def _spool_path(context: Context, split: str) -> Path:
    return context.state_folder / "listings" / f"{split.rpartition('/')[2]}.sqlite"
