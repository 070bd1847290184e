"""The piece of each field that shows best why a document was found."""

from collections.abc import Callable, Sequence
from typing import Any

from tantivy import Document, SnippetGenerator

from headrace.connectors.search import engine, entries
from headrace.connectors.search.folder import Layout
from headrace.core.search import Snippet

CHARACTERS = 240
_MORE = "…"


class Snipper:
    def __init__(self, layout: Layout, generator: Callable[[int], SnippetGenerator]) -> None:
        """`generator` gives that of a field, by its number."""
        self._layout, self._generator = layout, generator

    def snip(self, data: dict[str, Any]) -> tuple[Snippet, ...]:
        snippets = []
        for number, field in enumerate(self._layout.fields):
            if text := " ".join(entries.text_of(data, field).split()):
                snippets.append(self._snippet(number, field, text))
        return tuple(snippets)

    def _snippet(self, number: int, field: str, text: str) -> Snippet:
        spaced = engine.spaced(text, self._layout)
        (document := Document()).add_text(engine.text_field(number), spaced)
        found = self._generator(number).snippet_from_doc(document)
        if not (marks := found.highlighted()):
            return Snippet(field, shorten(text), ())
        # The engine counts bytes.
        whole, span = spaced.encode(), found.fragment_range()
        start, end = (0, len(whole)) if len(text) <= CHARACTERS else (span.start, span.end)
        lead, piece, shift = _MORE if start else "", whole[start:end], span.start - start
        spans = [(shift + mark.start, shift + mark.end) for mark in marks]
        if not piece.isascii() or spaced is not text:
            spans = _in_characters(piece, spans)
        shown = lead + _as_shown(piece) + (_MORE if end < len(whole) else "")
        return Snippet(field, shown, tuple([(a + 1, b + 1) for a, b in spans] if lead else spans))


def _as_shown(piece: bytes) -> str:
    return piece.decode().replace(engine.GAP, "")


def _in_characters(piece: bytes, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Those that touch become one."""
    joined: list[tuple[int, int]] = []
    for span in spans:
        first, last = (len(_as_shown(piece[:at])) for at in span)
        joined.append((joined.pop()[0] if joined and joined[-1][1] == first else first, last))
    return joined


def shorten(text: str) -> str:
    return text if len(text) <= CHARACTERS else text[:CHARACTERS].rsplit(" ", 1)[0] + _MORE


def fit(snippets: Sequence[Snippet]) -> tuple[int, int]:
    """How well a chunk shows the query: by different words, then by all."""
    words = [(s.field, s.text[a:b].lower()) for s in snippets for a, b in s.highlights]
    return len(set(words)), len(words)
