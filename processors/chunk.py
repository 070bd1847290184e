"""`type: chunk`: splits a document into overlapping windows of its text."""

import re
from collections.abc import Callable, Iterator
from hashlib import sha256
from itertools import islice
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from headrace.core import codec
from headrace.core.document import Document
from headrace.core.errors import InvalidRecord
from headrace.core.fields import MISSING, FieldName, getter, lookup
from headrace.core.settings import problem
from headrace.core.step import Step
from headrace.processors.rules.paths import WritableField, put
from headrace.processors.rules.values import shown

# Chinese and Japanese put no spaces between words, so each character counts as one.
UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_WORD = rf"(?:[^\s{UNSPACED}]{{1,100}}+|\S)"
_NOT_SPACE = re.compile(r"\S")


class ChunkStep(Step):
    """Splits a document into overlapping windows of its text, each a document of its own."""

    field: WritableField = "text"
    """What to split. A document that lacks it fails; a null or blank one is one chunk."""
    size: Annotated[int, Field(ge=1, le=1_000_000)] = 350
    """In words. A Chinese or Japanese character counts as one, and so do 100 characters without a
    space."""
    overlap: NonNegativeInt | None = None
    """Words that a chunk shares with the one before. The default is a seventh of `size`."""
    into: WritableField = "chunk"
    """Gets the chunk's `id`, `parent`, `index`, `count`, `start` and `end`."""
    id_field: FieldName = "id"
    """Gives `parent`. A document that lacks it is named by a hash of its content."""
    max_chunks: PositiveInt = 10_000
    """A document that makes more fails."""

    @model_validator(mode="after")
    def _check_progress(self) -> Self:
        if (self.overlap or 0) >= self.size:
            raise problem(f"should be less than `size`, which is {self.size}", "overlap")
        if self.into == self.field:
            raise problem("would replace the text. Name another field.", "into")
        return self

    def open(self) -> Callable[..., Any]:
        return self._split

    def windows(self, text: str) -> Iterator[tuple[int, int]]:
        """Each from the start of a word to the end of one."""
        overlap = self.size // 7 if self.overlap is None else self.overlap
        stride = rf"(?:\s*+{_WORD}){{1,{self.size - overlap}}}+"
        window = re.compile(rf"({stride})(?:\s*+{_WORD}){{0,{overlap}}}+")
        position = 0
        while (first := _NOT_SPACE.search(text, position)) and (
            found := window.match(text, first.start())
        ):
            yield found.span()
            if not _NOT_SPACE.search(text, found.end()):
                return
            position = found.end(1)

    def _split(self, doc: Document) -> list[Document]:
        text = lookup(doc.data, self.field)
        if text is MISSING:
            raise InvalidRecord(
                f"there is no field {self.field} to split. Check the step's `field`."
            )
        if not isinstance(text, str | None):
            raise InvalidRecord(f"{self.field} should be text, and is {shown(text)}")
        # A document with no words still has its other fields, so it is not dropped.
        spans = list(islice(self.windows(text or ""), self.max_chunks + 1)) or [(0, 0)]
        if len(spans) > self.max_chunks:
            raise InvalidRecord(f"{self.field} makes over {self.max_chunks:,} chunks (max_chunks)")
        parent = getter(self.id_field)(doc)
        if parent in (MISSING, None, ""):
            parent = sha256(codec.canonical(doc.data)).hexdigest()[:32]
        chunks = []
        for index, (start, end) in enumerate(spans):
            chunks.append(chunk := doc.copy())
            chunk.labels = {
                name: kept
                for name, labels in chunk.labels.items()
                if (kept := [label for label in labels if label.field != self.field])
            }
            put(chunk.data, self.field, text and text[start:end])
            place = {"index": index, "count": len(spans), "start": start, "end": end}
            put(chunk.data, self.into, {"id": f"{parent}#{index}", "parent": parent, **place})
        return chunks
