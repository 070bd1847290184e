"""Documents as entries of the index. An entry is a document, or all the chunks of one, which
then match, count and rank together."""

import unicodedata
from codecs import BOM_UTF8
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np
from tantivy import Document

from headrace.connectors.opensearch import ids
from headrace.connectors.search import engine, filters
from headrace.connectors.search.folder import Layout
from headrace.connectors.search.vectors import Matrix
from headrace.core import codec, fields

# Skimming spares the cost of reading what is only stored, and keeps its numbers as they are.
_skim = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_floats = msgspec.json.Decoder(list[float]).decode

# Plain tuples, since making named ones took a tenth of a small document's time.
Entry = tuple[Document, Matrix | None]
"""The document, which lacks only the number of its vectors; and a row for each chunk."""
_Part = tuple[bytes, dict[str, Any], Matrix | None]
"""What is stored of a chunk, at least what is indexed of it, and its vector."""


class _Cut(NamedTuple):
    parent: str
    start: int
    end: int


class EntryMaker:
    def __init__(self, layout: Layout, vector: str) -> None:
        self._layout, self._vector = layout, vector
        self._vector_top = vector.partition(".")[0]
        self._fields = [(engine.text_field(n), path) for n, path in enumerate(layout.fields)]
        self._facets = [(engine.tag_field(n), path) for n, path in enumerate(layout.facets)]
        paths = (*layout.fields, *layout.facets)
        self._needed = {*paths, *(path.partition(".")[0] for path in paths)}

    def entries(
        self, record: bytes, owner: str, key: bytes | None, values: Sequence[bytes]
    ) -> list[Entry]:
        """`owner` is the id of the record's first entry."""
        key_name = None if key is None else owner if key == record else ids.first(key)
        if len(values) == 1:
            stored, data, vector = self._part(values[0])
            document = self._document(owner, owner, key_name, [stored], [data])
            return [(document, None if vector is None else vector[None])]
        groups: dict[object, list[_Part]] = {}
        for number, (stored, _, vector) in enumerate(map(self._part, values)):
            cut = _cut(data := codec.parse(stored))
            groups.setdefault(cut.parent if cut else number, []).append((stored, data, vector))
        made: list[Entry] = []
        for number, parts in enumerate(groups.values()):
            name = ids.further(record, number) if number else owner
            stores, datas, vectors = zip(*parts, strict=True)
            made.append((self._document(name, owner, key_name, stores, datas), _stack(vectors)))
        return made

    def again(self, old: Document) -> Document:
        """An entry that was indexed with another layout."""
        name, record, key = map(old.get_first, (engine.ID, engine.RECORD, engine.KEY))
        stored = old[engine.DOCUMENTS]
        document = self._document(str(name), str(record), key, stored, documents_of(old))
        document.add_unsigned(engine.VECTORS, old[engine.VECTORS][0])
        return document

    def _part(self, value: bytes) -> _Part:
        skimmed = _skim(value := value.removeprefix(BOM_UTF8))
        data = {name: codec.parse(bytes(skimmed[name])) for name in self._needed & skimmed.keys()}
        vector = None
        if self._vector in skimmed:
            if (vector := _as_vector(skimmed.pop(self._vector))) is not None:
                value = codec.encode(skimmed)
        elif self._vector_top in skimmed:
            found = fields.lookup(whole := codec.parse(value), self._vector)
            if isinstance(found, list) and (vector := _as_vector(codec.encode(found))) is not None:
                value = codec.encode(fields.without(whole, self._vector))
        return value, data, vector

    def _document(
        self,
        name: str,
        record: str,
        key: str | None,
        stored: Sequence[bytes],
        datas: Sequence[dict[str, Any]],
    ) -> Document:
        document = Document()
        document.add_text(engine.ID, name)
        document.add_text(engine.RECORD, record)
        if key is not None:
            document.add_text(engine.KEY, key)
        for field, path in self._fields:
            if text := whole_text(datas, path):
                document.add_text(field, engine.spaced(text, self._layout))
        for field, path in self._facets:
            tags = (tag for data in datas for tag in filters.tags(fields.lookup(data, path)))
            for tag in dict.fromkeys(tags):
                document.add_text(field, tag)
        for value in stored:
            document.add_bytes(engine.DOCUMENTS, value)
        return document


def documents_of(entry: Document) -> list[dict[str, Any]]:
    return [codec.parse(value) for value in entry[engine.DOCUMENTS]]


def text_of(data: dict[str, Any], field: str) -> str:
    """An accent that is a character of its own would cut its word in two, hence NFC."""
    value = fields.lookup(data, field) if "." in field else data.get(field, "")
    return unicodedata.normalize("NFC", value if type(value) is str else _as_text(value))


def whole_text(datas: Sequence[dict[str, Any]], field: str) -> str:
    """A field of an entry, without what its chunks repeat."""
    if len(datas) == 1:
        return text_of(datas[0], field)
    texts = [_as_text(fields.lookup(data, field)) for data in datas]
    pieces = [texts[0]]
    for (last, before), (text, cut) in pairwise(zip(texts, map(_cut, datas), strict=True)):
        overlap = before.end - cut.start if before and cut else 0
        if text == last:
            continue
        # A later step may have changed the text, so the offsets are only a hint.
        is_repeated = overlap > 0 and last.endswith(text[:overlap])
        pieces.append(text[overlap:] if is_repeated else f"\n{text}")
    return unicodedata.normalize("NFC", "".join(pieces))


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict):
        return "\n".join(map(_as_text, value.values() if isinstance(value, dict) else value))
    return str(value) if isinstance(value, int | float) else ""


def _cut(data: dict[str, Any]) -> _Cut | None:
    """What the `chunk` step has left in a document, in whichever field."""
    for value in data.values():
        match value:
            case {"parent": parent, "index": int(), "start": int(start), "end": int(end)}:
                return _Cut(repr(parent), start, end)
            case dict() if cut := _cut(value):
                return cut
    return None


def _as_vector(value: msgspec.Raw | bytes) -> Matrix | None:
    """Anything else in that field is ordinary data."""
    try:
        with np.errstate(over="ignore"):
            vector = np.array(_floats(value), "<f4")
    except msgspec.ValidationError:
        return None
    return vector if vector.any() and np.isfinite(vector).all() else None


def _stack(vectors: Sequence[Matrix | None]) -> Matrix | None:
    """A row for each chunk, of zeros if it has no vector."""
    if not (width := max(0 if vector is None else len(vector) for vector in vectors)):
        return None
    matrix = np.zeros((len(vectors), width), "<f4")
    for row, vector in zip(matrix, vectors, strict=True):
        if vector is not None and len(vector) == width:
            row[:] = vector
    return matrix
