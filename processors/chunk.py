"""`type: chunk`: splits a document into overlapping windows of its text."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from hashlib import sha256
from itertools import islice
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from headrace.core import codec
from headrace.core.document import Document
from headrace.core.embedding import EmbeddingModel
from headrace.core.errors import InvalidRecord
from headrace.core.fields import MISSING, FieldName, getter
from headrace.core.settings import problem
from headrace.core.step import Step
from headrace.core.writing_systems import IDEOGRAPHIC
from headrace.processors.rules.paths import WritableField, put
from headrace.processors.rules.values import shown

# What `\s` matches. Spelt out, it is a table, which is twice as fast.
_SPACE = "\t-\r\x1c- \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
_WORD = f"[{_SPACE}]*+(?:[^{_SPACE}{IDEOGRAPHIC}]{{1,100}}+|[^{_SPACE}])"
_NOT_SPACE = re.compile(r"\S")
# With a title, this fits into the 256 tokens that the default model takes.
_SIZE_FOR_DEFAULT_MODEL = 150
_FEW, _MOST_REPEATED_BYTES = 16, 256 << 20


class ChunkStep(Step):
    """Splits a document into overlapping windows of its text, each a document of its own."""

    field: WritableField = "text"
    """What to split. A document that lacks it fails; a null or blank one is one chunk."""
    size: Annotated[int, Field(ge=1, le=1_000_000)] = 350
    """In words. A Chinese or Japanese character counts as one, and so do 100 characters without a
    space. Before an `embed` step with the default model, which sees no more, the default is 150."""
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

    def before(self, later: Sequence[Step]) -> Step:
        is_free = "size" not in self.model_fields_set
        fits = (self.overlap or 0) < _SIZE_FOR_DEFAULT_MODEL
        if is_free and fits and any(isinstance(s, EmbeddingModel) and s.is_default for s in later):
            return self.model_copy(update={"size": _SIZE_FOR_DEFAULT_MODEL})
        return self

    def open(self) -> Callable[..., Any]:
        return _Splitter(self)

    def windows(self, text: str) -> Iterator[tuple[int, int]]:
        """Each from the start of a word to the end of one."""
        window, position = _window(self.size, self.overlap), 0
        while (first := _NOT_SPACE.search(text, position)) and (
            found := window.match(text, first.start())
        ):
            yield found.span()
            if not _NOT_SPACE.search(text, found.end()):
                return
            position = found.end(1)


@cache
def _window(size: int, overlap: int | None) -> re.Pattern[str]:
    """Its group ends where the next begins. Python 3.11.2 gets possessive groups wrong."""
    shared = size // 7 if overlap is None else overlap
    return re.compile(f"((?:{_WORD}){{1,{size - shared}}})(?:{_WORD}){{0,{shared}}}")


class _Splitter:
    def __init__(self, step: ChunkStep) -> None:
        self._step, self._field, self._into, self._size = step, step.field, step.into, step.size
        self._text, self._parent = getter(step.field), getter(step.id_field)

    def __call__(self, doc: Document) -> list[Document] | None:
        field, text, parent = self._field, self._text(doc), self._parent(doc)
        if text is MISSING:
            raise InvalidRecord(f"there is no field {field} to split. Check the step's `field`.")
        if not (isinstance(text, str) or text is None):
            raise InvalidRecord(f"{field} should be text, and is {shown(text)}")
        if parent in (MISSING, None, ""):
            parent = sha256(codec.canonical(doc.data)).hexdigest()[:32]
        if doc.labels:  # Their positions would be those in the whole text.
            doc.labels = {
                name: kept
                for name, labels in doc.labels.items()
                if (kept := [label for label in labels if label.field != field])
            }
        spans = self._spans(text or "")
        count = len(spans)
        chunks = [doc] if count == 1 else self._copies(doc, count)
        for index, (start, end) in enumerate(spans):
            data = chunks[index].data
            put(data, field, text and text[start:end])
            name = f"{parent}#{index}"
            place = {"id": name, "parent": parent, "index": index, "count": count}
            place["start"], place["end"] = start, end
            put(data, self._into, place)
        return None if count == 1 else chunks

    def _spans(self, text: str) -> list[tuple[int, int]]:
        """A document with no words still has its other fields, so it gets one too."""
        if len(text) <= self._size:
            end = len(text.rstrip())
            return [(end and len(text) - len(text.lstrip()), end)]
        most = self._step.max_chunks
        if len(spans := list(islice(self._step.windows(text), most + 1))) > most:
            raise InvalidRecord(f"{self._field} makes over {most:,} chunks (max_chunks)")
        return spans or [(0, 0)]

    def _copies(self, doc: Document, count: int) -> list[Document]:
        put(doc.data, self._field, None)
        # Both factors grow with a document, so one large page could fill the memory.
        if count > _FEW and (size := len(codec.encode(doc.data))) * count > _MOST_REPEATED_BYTES:
            raise InvalidRecord(
                f"each of {count:,} chunks would repeat {size:,} bytes of other fields. "
                "Remove the large ones in an earlier step."
            )
        return [doc.copy() for _ in range(count)]
