"""Tantivy's index: its fields, and how text is cut into words. All of this is stored format.

Words are indexed once, as they are written but for case and accents. Stemming is left to the
query (`matching.py`), so that phrases and prefixes are exact without a second index.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from tantivy import Filter, Index, Occur, Query, SchemaBuilder, TextAnalyzerBuilder, Tokenizer

from headrace.connectors.search.folder import Layout
from headrace.core.writing_systems import UNSPACED

ID = "id"
RECORD = "record"
KEY = "key"
DOCUMENTS = "documents"
VECTORS = "vectors"
"""The number of the entry's row in the table of vectors, or 0."""

GAP = "\x1f"
"""White space that no snippet has of its own."""

_ANALYZER = "words"
_UNSPACED_RUN = re.compile(f"[{UNSPACED}][{UNSPACED}]*")  # Unlike `+`, this skips ahead quickly.

_WORDS = (
    TextAnalyzerBuilder(Tokenizer.simple())
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .build()
)


def spaced(text: str, layout: Layout) -> str:
    """What the engine is given, since it cuts only at what is no letter."""
    if text.isascii() or not layout.splits_unspaced:
        return text
    return _UNSPACED_RUN.sub(lambda run: f"{GAP}{GAP.join(run[0])}{GAP}", text)


def words(text: str, layout: Layout) -> list[str]:
    return _WORDS.analyze(spaced(text, layout))


def text_field(number: int) -> str:
    return f"text{number}"


def tag_field(number: int) -> str:
    return f"tag{number}"


def create(path: Path, layout: Layout) -> None:
    schema = SchemaBuilder()
    for name in (ID, RECORD, KEY, *map(tag_field, range(len(layout.facets)))):
        schema.add_text_field(name, stored=True, tokenizer_name="raw", index_option="basic")
    for number in range(len(layout.fields)):
        schema.add_text_field(text_field(number), tokenizer_name=_ANALYZER)
    schema.add_bytes_field(DOCUMENTS, stored=True)
    schema.add_unsigned_field(VECTORS, stored=True, indexed=True, fast=True)
    path.mkdir()
    Index(schema.build(), str(path))


def open_index(path: Path) -> Index:
    index = Index.open(str(path))
    index.register_tokenizer(_ANALYZER, _WORDS)
    index.config_reader("manual")
    return index


def any_of(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def all_of(queries: Iterable[Query], but_not: Iterable[Query] = ()) -> Query:
    needed = [(Occur.Must, query) for query in list(queries) or [unscored(Query.all_query())]]
    return Query.boolean_query([*needed, *((Occur.MustNot, query) for query in but_not)])


def unscored(query: Query) -> Query:
    return Query.const_score_query(query, 0)
