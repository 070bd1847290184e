"""`type: openalex`: the works of OpenAlex."""

from typing import Annotated, Any

from pydantic import Field

from headrace.connectors.listings.pages import Credentials, Cursor, Page, Record, Reply, Request
from headrace.connectors.listings.source import ListingSource, Secret, Url
from headrace.core.fields import MISSING, lookup
from headrace.core.settings import Names

_SORTS = {"newest_first": "publication_date:desc", "oldest_first": "publication_date"}
_FACTS = {
    "published": "publication_date",
    "year": "publication_year",
    "type": "type",
    "language": "language",
    "venue": "primary_location.source.display_name",
    "is_open_access": "open_access.is_oa",
    "is_retracted": "is_retracted",
    "full_text_url": "best_oa_location.pdf_url",
}


class OpenAlexSource(ListingSource):
    """Works from OpenAlex. An `order` goes by their date of publication."""

    query: str | None = None
    """Words to search for."""
    filter: Names = []
    """Such as `publication_year:2025`. All must hold."""
    keep: Names = []
    """More of a work's fields for `metadata`, as dotted paths."""
    api_key: Secret = None
    """Your key for OpenAlex."""
    mailto: Secret = None
    """Your address, for OpenAlex's polite pool."""

    url: Url = "https://api.openalex.org/works"
    """The service's address."""
    page_size: Annotated[int, Field(ge=1, le=200)] = 100
    """Entries in one request."""

    @property
    def first(self) -> Cursor:
        return "*"

    def credentials(self) -> Credentials:
        return Credentials({"api_key": self.api_key, "mailto": self.mailto})

    def request(self, cursor: Cursor) -> Request:
        params = {
            "search": self.query,
            "filter": ",".join(self.filter) or None,
            "sort": _SORTS.get(self.order),
            "per-page": self.page_size,
            "cursor": cursor,
        }
        return Request(self.url, params)

    def parse(self, reply: Reply, cursor: Cursor) -> Page:
        page = reply.json()
        return Page(page["results"], page["meta"].get("next_cursor") or None, page["meta"]["count"])

    def record(self, entry: Any) -> Record:
        paths = _FACTS | {path: path for path in self.keep}
        facts = {
            "authors": _names(entry.get("authorships"), "author.display_name"),
            "categories": _names(entry.get("topics"), "display_name"),
            "doi": (entry.get("doi") or "").removeprefix("https://doi.org/"),
            **{name: lookup(entry, path) for name, path in paths.items()},
        }
        landing_page = (entry.get("primary_location") or {}).get("landing_page_url")
        return Record(
            (entry.get("id") or "").removeprefix("https://openalex.org/"),
            entry.get("title") or entry.get("display_name") or "",
            _abstract(entry.get("abstract_inverted_index") or {}),
            landing_page or entry.get("doi") or entry.get("id"),
            {name: fact for name, fact in facts.items() if fact not in (MISSING, None, "", [])},
        )


def _names(things: list[dict[str, Any]] | None, path: str) -> list[str]:
    return [name for thing in things or () if isinstance(name := lookup(thing, path), str)]


def _abstract(places_by_word: dict[str, list[int]]) -> str:
    placed = sorted((place, word) for word, places in places_by_word.items() for place in places)
    return " ".join(word for _, word in placed)
