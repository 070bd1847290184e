"""Turns texts into vectors, for the `embed` step and for queries against what it made."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Protocol, Self

from pydantic import Field, HttpUrl, PositiveInt, PrivateAttr, model_validator

from headrace.core.api_settings import ApiSettings
from headrace.core.errors import ConfigError
from headrace.core.settings import base_folder, problem

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Pooling = Literal["mean", "cls", "max", "last"]

_DEFAULT = "Xenova/all-MiniLM-L6-v2"
_LOCAL_ONLY = ("revision", "file", "pooling", "normalize", "max_tokens", "threads")


class Embedder(Protocol):
    def embed(self, texts: Sequence[str], *, query: bool = False) -> "NDArray[np.float32]":
        """A row for each text. `query` is for what is searched with, as opposed to searched in.

        It blocks, so keep it off an event loop. Any thread may call it. An endpoint's faults
        are raised as HeadraceError.
        """


class EmbeddingModel(ApiSettings):
    """With a `url`, a model of that endpoint. Without, an ONNX model that runs here."""

    model: Annotated[str, Field(min_length=1)] = _DEFAULT
    """The endpoint's name for it, a folder, or a name on Hugging Face."""
    url: HttpUrl | None = Field(default=None, repr=False)
    """An OpenAI-compatible endpoint, up to `/embeddings`. Without it, no text leaves the
    machine."""
    prefix: str | None = None
    """Put before each document's text, such as E5's `"passage: "`. The default is the model's own,
    if its files have one."""
    query_prefix: str | None = None
    """The same for queries."""
    dimensions: PositiveInt | None = None
    """Asks an endpoint for shorter vectors."""

    revision: str | None = None
    """A branch, tag or commit on Hugging Face. The default is `main`."""
    file: str = "onnx/model.onnx"
    """A local model's weights. A `model.onnx` at its top is found too."""
    pooling: Pooling | None = None
    """How a local model's tokens make one vector. Needed if the model does not say."""
    normalize: bool | None = None
    """Whether a local model's vectors get length 1. The default is its own, or else true."""
    max_tokens: Annotated[int, Field(ge=8)] | None = None
    """How much of a text a local model sees. The default is its own: 256, or about 180 words, for
    the default model."""
    threads: PositiveInt | None = None
    """For a local model, in each worker. The default is one for each core, so divide them among
    several workers."""

    _base: Path = PrivateAttr(default_factory=base_folder)

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if self.url is None:
            if self.dimensions:
                raise problem("is for an endpoint, and there is no `url`", "dimensions")
            return self
        if "model" not in self.model_fields_set:
            raise problem("is missing. Give the name that the endpoint knows it by.", "model")
        for name in _LOCAL_ONLY:
            if name in self.model_fields_set:
                raise problem("is for a model that runs here. Remove it, or the `url`.", name)
        return self

    @property
    def is_default(self) -> bool:
        """Whether it is the default model, at its own length."""
        return (self.model, self.url, self.max_tokens) == (_DEFAULT, None, None)

    @property
    def folder(self) -> Path | None:
        """The model's, if it is given as one."""
        path = self._base / Path(self.model).expanduser()
        return path if self.model.startswith((".", "/", "~")) or path.is_dir() else None

    def embedder(self) -> Embedder:
        """Loads the model, fetching it first if need be. Raises ConfigError."""
        if self.url:
            from headrace.core.embedding_api import ApiEmbedder

            return ApiEmbedder(self)
        if not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
            fix = 'In a clone of Headrace, run: pip install ".[embed]"'
            raise ConfigError(f"running {self.model} here needs ONNX Runtime. {fix}")
        from headrace.core.embedding_onnx import OnnxEmbedder

        return OnnxEmbedder(self)
