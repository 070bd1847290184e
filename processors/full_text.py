"""`type: full_text`: fetches the paper or page that a document points to, and adds its text."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BeforeValidator, ByteSize, Field, IPvAnyNetwork, PositiveInt

from headrace.core import extraction
from headrace.core.extraction import Kind
from headrace.core.fields import FieldName
from headrace.core.settings import Seconds, as_list
from headrace.core.step import Step

_Listed = BeforeValidator(as_list)
# From robots.txt, and from the terms of the API.
_INTERVALS = {"arxiv.org": 15.0, "export.arxiv.org": 3.0}


class FullTextStep(Step):
    """Fetches the paper or page that a document points to, and adds its text."""

    field: Annotated[list[FieldName], _Listed, Field(min_length=1)] = ["metadata.full_text_url"]
    """Where the URL is: the first of these that has one. A document with none is left as it is."""
    into: Annotated[str, Field(min_length=1)] = "text"
    """Gets the text."""
    required: bool = True
    """If false, a document whose text cannot be had goes on, with the reason in `INTO_error`."""
    kinds: Annotated[list[Kind], _Listed] = ["pdf", "docx", "html", "markdown", "text"]
    """What is accepted. `html` takes in XML, and `[pdf]` keeps login pages out."""
    max_size: Annotated[ByteSize, Field(gt=0, le=extraction.MAX_BYTES)] = ByteSize(50 << 20)
    """Of one download."""
    fetch_timeout: Annotated[Seconds, Field(gt=0)] = 45
    """For one request, to the last byte."""
    interval: Seconds = 1
    """The least time between one worker's requests to a host. It is at least 3s for
    export.arxiv.org and 15s for arxiv.org."""
    intervals: dict[str, Seconds] = {}
    """By host name, in place of `interval`."""
    allow_networks: Annotated[list[IPvAnyNetwork], _Listed] = []
    """Addresses that may be fetched although they are not public, such as 10.0.0.0/8."""

    timeout: Annotated[Seconds, Field(gt=0)] = 600
    """For one document, with its waits and redirects."""
    concurrency: PositiveInt = 8
    """Documents under way at once, in each worker."""

    @property
    def default_name(self) -> str:
        return "full_text"

    def interval_for(self, host: str) -> float:
        return self.intervals.get(host, max(self.interval, _INTERVALS.get(host, 0)))

    def check(self) -> None:
        for kind in self.kinds:
            extraction.require(kind)

    def open(self) -> Callable[..., Any]:
        from headrace.processors.fetching.text import FullText

        self.check()
        return FullText(self)
