"""`type: crossref`: the works of Crossref."""

import re
from typing import Annotated, Any

from pydantic import Field

from headrace.connectors.listings.pages import Credentials, Cursor, Page, Record, Reply, Request
from headrace.connectors.listings.source import ListingSource, Secret, Url
from headrace.core.fields import MISSING, lookup
from headrace.core.markup import strip_html
from headrace.core.settings import Names, Seconds

_ORDERS = {"newest_first": "desc", "oldest_first": "asc"}
_FACTS = {"doi": "DOI", "type": "type", "language": "language", "categories": "subject"}
# Titles and abstracts hold JATS, which without its prefix is near enough to HTML.
_PREFIX = re.compile(r"(</?)\w+:")
_MARKUP_SECONDS = 10


class CrossrefSource(ListingSource):
    """Works from Crossref. An `order` goes by their date of creation."""

    query: str | None = None
    """Words to search for."""
    filter: Names = []
    """Such as `from-pub-date:2025-01`."""
    keep: Names = []
    """More of a work's fields for `metadata`, as dotted paths."""
    api_key: Secret = None
    """For Metadata Plus."""
    mailto: Secret = None
    """Your address, for Crossref's polite pool."""

    url: Url = "https://api.crossref.org/works"
    """The service's address."""
    page_size: Annotated[int, Field(ge=1, le=1000)] = 200
    """Entries in one request."""
    interval: Seconds = 1
    """The least time between requests."""

    @property
    def first(self) -> Cursor:
        return "*"

    def credentials(self) -> Credentials:
        token = self.api_key and f"Bearer {self.api_key}"
        return Credentials({"mailto": self.mailto}, {"Crossref-Plus-API-Token": token})

    def request(self, cursor: Cursor) -> Request:
        params = {
            "query": self.query,
            "filter": ",".join(self.filter) or None,
            "sort": None if self.order == "any" else "created",
            "order": _ORDERS.get(self.order),
            "rows": self.page_size,
            "cursor": cursor,
        }
        return Request(self.url, params)

    def parse(self, reply: Reply, cursor: Cursor) -> Page:
        # The cursor can be the same on every page, the empty last one too: it moves at Crossref.
        page = reply.json()["message"]
        entries = page["items"]
        following = page.get("next-cursor") or (None if entries else cursor)
        return Page(entries, following, page["total-results"])

    def record(self, entry: Any) -> Record:
        date = lookup(entry, "issued.date-parts.0")
        date = [int(part) for part in date if part] if isinstance(date, list) else []
        paths = _FACTS | {path: path for path in self.keep}
        facts = {
            "authors": [name for author in entry.get("author") or () if (name := _name(author))],
            "published": "-".join(f"{part:02}" for part in date),
            "year": date[0] if date else None,
            "venue": _plain(entry.get("container-title")),
            "publisher": _plain(entry.get("publisher")),
            "full_text_url": _full_text_url(entry.get("link") or []),
            **{name: lookup(entry, path) for name, path in paths.items()},
        }
        return Record(
            (entry.get("DOI") or "").lower(),  # A DOI is the same in any case.
            _plain(entry.get("title")),
            _plain(entry.get("abstract")),
            entry.get("URL"),
            {name: fact for name, fact in facts.items() if fact not in (MISSING, None, "", [])},
        )


def _name(author: dict[str, Any]) -> str:
    return " ".join(filter(None, map(author.get, ("given", "family", "name"))))


def _full_text_url(links: list[dict[str, Any]]) -> str | None:
    """The others are for plagiarism checkers alone. A PDF is preferred."""
    offered = [link for link in links if link.get("intended-application") == "text-mining"]
    offered.sort(key=lambda link: link.get("content-type") != "application/pdf")
    return offered[0].get("URL") if offered else None


def _plain(marked: str | list[str] | None) -> str:
    text = (marked[0] if isinstance(marked, list) else marked) if marked else ""
    return strip_html(_PREFIX.sub(r"\1", text), _MARKUP_SECONDS).replace("\n", " ")
