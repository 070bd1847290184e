"""`type: embed`: adds the vector of a document's text."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PositiveInt

from headrace.core.embedding import EmbeddingModel
from headrace.core.fields import FieldName
from headrace.core.settings import Seconds, as_list
from headrace.core.step import Step
from headrace.processors.rules.paths import WritableField


class EmbedStep(Step, EmbeddingModel):
    """Adds the vector of a document's text, from a local ONNX model or an endpoint."""

    fields: Annotated[list[FieldName], BeforeValidator(as_list), Field(min_length=1)] = [
        "title",
        "text",
    ]
    """What is embedded. Those that a document has are joined by line breaks. Unless this is set,
    `abstract` stands in where there is no `text`, as in a listing's records."""
    into: WritableField = "embedding"
    """Gets a list of numbers, rounded to eight decimals."""
    required: bool = True
    """If false, a document with no text goes on without a vector."""

    batch: PositiveInt = 128
    """Documents in one call of the model."""
    timeout: Annotated[Seconds, Field(gt=0)] = 300
    """For one batch."""

    def open(self) -> Callable[..., Any]:
        from headrace.processors.embed.calls import Local, Remote

        return Remote(self) if self.url else Local(self)

    def check(self) -> None:
        if self.url:
            from headrace.core.embedding_api import ApiEmbedder

            asyncio.run(ApiEmbedder(self).connect().check())
        else:
            self.embedder()
