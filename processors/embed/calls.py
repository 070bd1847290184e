"""What an `embed` step calls with each batch."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from headrace.core.document import Document
from headrace.core.errors import InvalidRecord
from headrace.core.fields import MISSING, getter
from headrace.processors.rules.paths import put
from headrace.processors.rules.values import shown

if TYPE_CHECKING:
    from headrace.processors.embed.step import EmbedStep

Answers = list[Exception | None]

# Written as doubles, single-precision numbers would take twice the digits that they have.
_DECIMALS = 8


def _text_or_abstract(doc: Document) -> Any:
    text, abstract = doc.data.get("text"), doc.data.get("abstract")
    return abstract if text in (None, "") and isinstance(abstract, str) else text


class _Batch:
    """The documents that have a text, and an answer for every one."""

    def __init__(self, step: "EmbedStep", docs: list[Document]) -> None:
        self._step, self._docs = step, docs
        self._getters = {name: getter(name) for name in step.fields}
        if "fields" not in step.model_fields_set:
            self._getters["text"] = _text_or_abstract
        self._answers: Answers = [None] * len(docs)
        self._rows: list[int] = []
        self.texts: list[str] = []
        for row, doc in enumerate(docs):
            try:
                if text := self._text(doc):
                    self._rows.append(row)
                    self.texts.append(text)
            except InvalidRecord as error:
                self._answers[row] = error

    def fill(self, vectors: NDArray[np.float32] | None) -> Answers:
        if vectors is None:
            return self._answers
        for row, vector in zip(self._rows, vectors.astype(float).round(_DECIMALS), strict=True):
            try:
                if not np.isfinite(vector).all():
                    raise ValueError("the model gave a vector that is not all numbers")
                put(self._docs[row].data, self._step.into, vector.tolist())
            except ValueError as error:
                self._answers[row] = InvalidRecord(str(error))
        return self._answers

    def _text(self, doc: Document) -> str:
        parts = []
        for name, get in self._getters.items():
            value = get(doc)
            for part in value if isinstance(value, list) else [value]:
                if isinstance(part, dict | list):
                    raise InvalidRecord(f"{name} should be text, and holds {shown(part)}")
                if part is not MISSING and part is not None and str(part).strip():
                    parts.append(str(part))
        if self._step.required and not parts:
            raise InvalidRecord(
                f"there is no text to embed in {' or '.join(self._getters)}. "
                "Check the step's `fields`, or set `required: false`."
            )
        return "\n".join(parts)


class Local:
    def __init__(self, step: "EmbedStep") -> None:
        self._step, self._embedder = step, step.embedder()

    def __call__(self, docs: list[Document]) -> Answers:
        batch = _Batch(self._step, docs)
        return batch.fill(self._embedder.embed(batch.texts) if batch.texts else None)


class Remote:
    def __init__(self, step: "EmbedStep") -> None:
        from headrace.core.embedding_api import ApiEmbedder

        self._step, self._embedder = step, ApiEmbedder(step)
        self._client = self._embedder.connect()
        self.aclose = self._client.aclose

    async def __call__(self, docs: list[Document]) -> Answers:
        batch = _Batch(self._step, docs)
        if not batch.texts:
            await self._client.vouch()  # Or the job would take this for the end of an outage.
            return batch.fill(None)
        return batch.fill(await self._embedder.ask(self._client, batch.texts))
