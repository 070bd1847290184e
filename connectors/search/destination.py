"""`type: search` as a destination."""

import logging
import uuid
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from msgspec.structs import replace
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from headrace.connectors.context import Context
from headrace.connectors.destination import DatasetDestination, Destination, Writer
from headrace.connectors.file import paths
from headrace.connectors.file.writing import durable
from headrace.connectors.search import folder
from headrace.connectors.search.folder import PUBLISHED, Layout, Manifest
from headrace.connectors.source import Shape
from headrace.core.embedding import EmbeddingModel
from headrace.core.fields import FieldName, in_envelope
from headrace.core.search import StoreError
from headrace.core.settings import as_list, problem
from headrace.state import entries
from headrace.state.ledger import Commit

log = logging.getLogger(__name__)

_VECTOR = "embedding"
_USUALLY_EXPECTED = [["title"], ["text", "abstract"]]

Language = Literal[
    "danish", "dutch", "english", "finnish", "french", "german", "hungarian", "italian",
    "norwegian", "portuguese", "russian", "spanish", "swedish", "none",
]  # fmt: skip


def _require_in_document(name: str) -> str:
    if in_envelope(name):
        raise ValueError(f"{name} is not in the document. Copy it there in a step.")
    return name


def _weighted(given: object) -> object:
    names = as_list(given)
    is_list = isinstance(names, list) and all(isinstance(name, str) for name in names)
    return dict.fromkeys(names, 1) if is_list else given  # type: ignore[call-overload]


_Field = Annotated[FieldName, AfterValidator(_require_in_document)]
_Weight = Annotated[float, Field(gt=0, le=1000)]
_Weighted = BeforeValidator(_weighted, json_schema_input_type=str | list[str] | dict[str, _Weight])


class SearchDestination(DatasetDestination):
    """An index in a folder, for `headrace search`. A job has one index at most."""

    is_index: ClassVar[bool] = True

    path: Annotated[str, Field(min_length=1)]
    """A local folder."""
    fields: Annotated[dict[_Field, _Weight], _Weighted, Field(min_length=1)] = {
        "title": 1,
        "text": 1,
        "abstract": 1,
    }
    """What is searched: a list, or with weights `{title: 3, text: 1}`."""
    facets: Annotated[list[_Field], BeforeValidator(as_list)] = []
    """Fields to filter and count by. Their values are text, numbers or booleans, or lists of
    these."""
    language: Language = "english"
    """For stems and stop words."""
    vector: _Field | None = None
    """The field with a document's vector. The default is where the job's `embed` step puts it, or
    else `embedding`."""
    query_model: EmbeddingModel | None = None
    """What embeds queries, where the vectors are not made by a step of this job."""

    _edition: str | None = None
    """Set while a dataset's edition is being built."""

    @model_validator(mode="after")
    def _require_engine(self) -> Self:
        if not find_spec("tantivy"):
            fix = 'In a clone of Headrace, run: pip install ".[search]"'
            raise problem(f"needs Tantivy. {fix}", "type")
        return self

    def __str__(self) -> str:
        return f"search index {self.path}"

    @property
    def is_local(self) -> bool:
        return True

    def locate(self, context: Context) -> Path:
        return paths.locate(context.folder, self.path)

    def embedding(self, context: Context) -> tuple[str, EmbeddingModel | None]:
        """The field that holds a document's vector, and the model for queries."""
        steps: list[object] = [step for step in context.steps if step.enabled]
        made = {getattr(s, "into", _VECTOR): s for s in steps if isinstance(s, EmbeddingModel)}
        field = self.vector or next(reversed(made), _VECTOR)
        return field, self.query_model or made.get(field)

    def check(self, context: Context, stored: Mapping[str, bytes], for_letters: bool) -> None:
        durable.require_writable(self.locate(context) / PUBLISHED)
        self._own(context, self._name)

    def prepare(
        self, context: Context, stored: Mapping[str, bytes], workers: int, shape: Shape
    ) -> Commit:
        if not workers:
            return Commit()
        from headrace.connectors.search.writer import build

        path, old = self.locate(context), self._own(context, self._name)
        if not old and entries.total(stored).delivered:
            lost = f"The {self} is missing what the job has delivered before"
            if self._edition:
                raise StoreError(f"{lost}. Build it again with `headrace dataset reprocess`.")
            log.warning("%s, and copies still count as duplicates. Use `headrace replay`.", lost)
        new = self._manifest(context, workers)
        with folder.faults(path):
            if old:
                new = replace(new, vectors=old.vectors)
            if old and old.layout == new.layout:
                new = replace(new, words=old.words)
            else:
                if old:
                    log.info("Rebuilding the %s for its new fields, facets or format", self)
                build(path, new, old)
            if new != old:
                folder.write(path, self._name, new)
            folder.sweep(path)
        return Commit()

    def open(self, context: Context, worker: int) -> Writer:
        from headrace.connectors.search.writer import SearchWriter

        if not (manifest := self._own(context, self._name)):
            raise StoreError(f"the {self} has been removed while the job ran")
        is_keyed = bool(context.dedup and context.dedup.key)
        is_chosen = "fields" in self.model_fields_set
        expected = [[field] for field in self.fields] if is_chosen else _USUALLY_EXPECTED
        return SearchWriter(self.locate(context), manifest, is_keyed, expected)

    def set_aside(self, context: Context, stored: Mapping[str, bytes]) -> list[str]:
        path = self.locate(context)
        if not (manifest := self._own(context, PUBLISHED)):
            return []
        with folder.faults(path):
            durable.make_folder(kept := durable.name_aside(path / "index"))
            folder.write(kept, PUBLISHED, manifest)
            for part in folder.parts(path):
                part.rename(kept / part.name)
            (path / PUBLISHED).unlink()
        return [f"the {self} is now {kept}"]

    def stage(self, context: Context, edition: str) -> Destination:
        self._own(context, PUBLISHED)
        staged = self.model_copy()
        staged._edition = edition
        return staged

    def publish(self, context: Context, edition: str) -> None:
        path = self.locate(context)
        with folder.faults(path):
            if not self.is_published(context, edition):
                durable.move(path / folder.staged(edition), path / PUBLISHED)
            folder.sweep(path)

    def is_published(self, context: Context, edition: str) -> bool:
        manifest = self._own(context, PUBLISHED)
        if not manifest or manifest.edition != edition:
            return False
        return all((self.locate(context) / p).exists() for p in (manifest.words, manifest.vectors))

    def discard(self, context: Context, edition: str) -> None:
        self._remove(context, folder.staged(edition))

    def delete(self, context: Context) -> None:
        manifest = folder.read(self.locate(context))
        if not manifest or (manifest.edition and manifest.job == context.name):
            self._remove(context, PUBLISHED)

    @property
    def _name(self) -> str:
        return folder.staged(self._edition) if self._edition else PUBLISHED

    def _manifest(self, context: Context, workers: int) -> Manifest:
        fresh = uuid.uuid4().hex
        return Manifest(
            job=context.name,
            edition=self._edition,
            has_one_writer=workers == 1,
            words=f"words-{fresh}",
            vectors=f"vectors-{fresh}.sqlite",
            layout=Layout(tuple(self.fields), tuple(dict.fromkeys(self.facets)), True),
            weights=tuple(self.fields.values()),
            language=self.language,
            vector=self.embedding(context)[0],
        )

    def _own(self, context: Context, name: str) -> Manifest | None:
        manifest = folder.read(self.locate(context), name)
        is_dataset = context.is_dataset or bool(self._edition)
        if manifest and (manifest.job, bool(manifest.edition)) != (context.name, is_dataset):
            owner = f"the {'dataset' if manifest.edition else 'streaming job'} {manifest.job}"
            raise StoreError(f"the {self} belongs to {owner}. Name another path, or remove it.")
        return manifest

    def _remove(self, context: Context, name: str) -> None:
        with folder.faults(path := self.locate(context)):
            (path / name).unlink(missing_ok=True)
            folder.sweep(path)
