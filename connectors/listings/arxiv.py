"""`type: arxiv`: the Atom feed of arXiv's search API."""

import re
from typing import Annotated, Any, Literal, Self
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import fromstring
from pydantic import Field, PositiveInt, model_validator

from headrace.connectors.listings.pages import Cursor, Page, Record, Reply, Request
from headrace.connectors.listings.source import ListingSource, Order, Url
from headrace.core.errors import SourceError
from headrace.core.settings import Names, Seconds, problem

_SPACES = {
    "": "http://www.w3.org/2005/Atom",
    "arxiv": "http://arxiv.org/schemas/atom",
    "search": "http://a9.com/-/spec/opensearch/1.1/",
}
# An old id has a slash of its own, and cs/9808001 is not cmp-lg/9808001.
_ID = re.compile(r"(?:.*?/abs/)?(?P<id>.*?)(?:v(?P<version>\d+))?", re.DOTALL)
_DATES = {"submitted": "submittedDate", "updated": "lastUpdatedDate"}


class ArxivSource(ListingSource):
    """Papers from arXiv's search API."""

    query: str = ""
    """Such as `cat:cs.CL AND abs:retrieval`."""
    ids: Names = []
    """Particular papers, in place of a query or to narrow it."""
    date: Literal["submitted", "updated"] = "submitted"
    """What `order` goes by. The order `any` is by relevance."""

    url: Url = "https://export.arxiv.org/api/query"
    """The service's address."""
    order: Order = "newest_first"
    """Where new entries appear."""
    page_size: Annotated[int, Field(ge=1, le=2000)] = 100
    """Entries in one request."""
    cap: PositiveInt | None = 30_000
    """How deep the service lets a listing be read."""
    interval: Seconds = 3
    """The least time between requests."""

    @model_validator(mode="after")
    def _check_query(self) -> Self:
        if not (self.query.strip() or self.ids):
            raise problem("is missing. Give one, such as cat:cs.CL, or `ids`.", "query")
        return self

    @property
    def first(self) -> Cursor:
        return 0

    def request(self, cursor: Cursor) -> Request:
        room = self.cap - int(cursor) if self.cap else self.page_size
        params: dict[str, str | int] = {
            "search_query": self.query,
            "id_list": ",".join(self.ids),
            "sortBy": "relevance" if self.order == "any" else _DATES[self.date],
            "sortOrder": "ascending" if self.order == "oldest_first" else "descending",
            "start": cursor,
            "max_results": min(self.page_size, room),
        }
        return Request(self.url, params)

    def parse(self, reply: Reply, cursor: Cursor) -> Page:
        feed = fromstring(reply.body)
        if not (total := _text(feed, "search:totalResults")):
            raise ValueError("it is no feed of search results")
        entries = [_entry(entry) for entry in feed.iterfind("entry", _SPACES)]
        if entries and "/api/errors" in entries[0]["id"]:
            raise SourceError(f"{self} refuses the query: {entries[0]['summary']}")
        return Page(entries, int(cursor) + len(entries), int(total))

    def record(self, entry: Any) -> Record:
        facts = dict(entry)
        parts = _ID.fullmatch(facts.pop("id"))
        assert parts, "the pattern fits any text"
        title, abstract, url = facts.pop("title"), facts.pop("summary"), facts.pop("url")
        year = facts["published"][:4]
        facts["year"] = int(year) if year.isdecimal() else None
        facts["version"] = parts["version"] and int(parts["version"])
        # arXiv asks programs to download from this host, and to leave the other to people.
        link = facts["full_text_url"] or ""
        facts["full_text_url"] = re.sub(r"^https?://arxiv\.org/", "https://export.arxiv.org/", link)
        metadata = {name: fact for name, fact in facts.items() if fact}
        return Record(parts["id"], title, abstract, url or entry["id"], metadata)


def _entry(entry: Element) -> dict[str, Any]:
    def attributes(path: str, name: str) -> list[str]:
        return [found.get(name, "") for found in entry.iterfind(path, _SPACES)]

    return {
        **{tag: _text(entry, tag) for tag in ("id", "title", "summary", "published", "updated")},
        **{tag: _text(entry, f"arxiv:{tag}") for tag in ("doi", "journal_ref", "comment")},
        "authors": [_text(author, "name") for author in entry.iterfind("author", _SPACES)],
        "categories": attributes("category", "term"),
        "primary_category": next(iter(attributes("arxiv:primary_category", "term")), None),
        "url": next(iter(attributes("link[@rel='alternate']", "href")), None),
        "full_text_url": next(iter(attributes("link[@title='pdf']", "href")), None),
    }


def _text(parent: Element, path: str) -> str:
    """On one line: the feed wraps its text."""
    return " ".join(parent.findtext(path, "", _SPACES).split())
