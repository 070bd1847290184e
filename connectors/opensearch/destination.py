"""`type: opensearch` and `type: elasticsearch` as a destination."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, ByteSize, Field

from headrace.connectors.context import Context
from headrace.connectors.destination import DatasetDestination, Destination, Writer
from headrace.connectors.opensearch.client import Client
from headrace.connectors.opensearch.connection import Connection
from headrace.connectors.opensearch.faults import NotAllowed
from headrace.connectors.opensearch.indexes import HIDDEN, LOST_EDITION, Dataset, Indexes
from headrace.connectors.opensearch.writer import IndexWriter
from headrace.connectors.source import Shape
from headrace.core.errors import DestinationError
from headrace.state import entries
from headrace.state.ledger import Commit

log = logging.getLogger(__name__)

_INDEX_NAME = re.compile(r'(?![-_+]|\.\.?$)[^\\/*?"<>|\s,#:]+')
_LOST_INDEX = (
    "The index %s does not exist, so it will lack what the job has delivered before, and copies "
    "of that still count as duplicates. `headrace replay` delivers it again."
)


def _check_name(name: str) -> str:
    if not (_INDEX_NAME.fullmatch(name) and name == name.lower() and len(name.encode()) <= 255):
        raise ValueError(
            f"{name!r} should be up to 255 bytes in lower case, without spaces or any of "
            '\\/*?"<>|,#: and not start with -, _ or +'
        )
    return name


class OpenSearchDestination(Connection, DatasetDestination):
    """An index in OpenSearch or Elasticsearch. A job has one index at most."""

    is_index: ClassVar[bool] = True

    index: Annotated[str, AfterValidator(_check_name)]
    """An index, or an alias of one. Data streams and aliases of several are refused."""
    mappings: dict[str, Any] = {}
    """For creating the index if it is missing. An existing one is never changed."""
    settings: dict[str, Any] = {}
    """Like `mappings`, only for an index that the job creates."""
    pipeline: str | None = None
    """An ingest pipeline. It must not change a document's id, index or routing, or drop it."""
    batch: Annotated[int, Field(ge=1, le=10_000)] = 1000
    """The records at which a request is sent. A quiet job sends at once."""
    batch_size: Annotated[ByteSize, Field(ge=1024)] = ByteSize(5 * 1024 * 1024)
    """The bytes at which a request is sent."""
    concurrency: Annotated[int, Field(ge=1, le=64)] = 4
    """Requests under way at once, in each worker."""

    def __str__(self) -> str:
        return f"index {self.index}"

    def check(self, context: Context, stored: Mapping[str, bytes], for_letters: bool) -> None:
        with self._indexes() as indexes:
            try:
                self._require_usable(indexes)
            except ConnectionError as error:
                log.warning("Cannot look at the %s for now: %s", self, error)

    def probe(self, context: Context) -> None:
        with self._indexes() as indexes:
            self._require_usable(indexes)

    def prepare(
        self, context: Context, stored: Mapping[str, bytes], workers: int, shape: Shape
    ) -> Commit:
        if workers:
            # After an outage, the writers create it.
            with self._indexes() as indexes, suppress(ConnectionError):
                with suppress(NotAllowed):
                    if entries.total(stored).delivered and not indexes.behind(self.index):
                        log.warning(_LOST_INDEX, self.index)
                self._create(indexes)
        return Commit()

    def open(self, context: Context, worker: int) -> Writer:
        client = Client(self)
        writer = IndexWriter(client, self.index, self.pipeline, context.dedup, self.batch_size)
        writer.batch_records, writer.concurrency = self.batch, self.concurrency
        if self.mappings or self.settings:
            writer.create_index = partial(self._create, Indexes(client))
        return writer

    def stage(self, context: Context, edition: str) -> Destination:
        with self._dataset(context) as dataset:
            dataset.published()
            own = {"index": dataset.index_of(edition), "settings": {**self.settings, HIDDEN: True}}
            return _Staged.model_validate(dict(self) | own)

    def publish(self, context: Context, edition: str) -> None:
        with self._dataset(context) as dataset:
            dataset.publish(edition)

    def is_published(self, context: Context, edition: str) -> bool:
        with self._dataset(context) as dataset:
            return dataset.is_published(edition)

    def discard(self, context: Context, edition: str) -> None:
        with self._dataset(context) as dataset:
            dataset.discard(edition)

    def delete(self, context: Context) -> None:
        with self._dataset(context) as dataset:
            dataset.delete()

    def _require_usable(self, indexes: Indexes) -> None:
        # A user who may only write cannot look, and finds out with the first write.
        with suppress(NotAllowed):
            found = indexes.behind(self.index)
            if any("data_stream" in index for index in found.values()):
                raise DestinationError(
                    f"{self.index} is a data stream, where a document cannot be written again, as "
                    "it is after a crash. Name an ordinary index."
                )
            if len(found) > 1:
                raise DestinationError(
                    f"{self.index} is an alias of {len(found)} indexes, so an update could leave "
                    "the earlier document in another. Name one of them."
                )
            if self.pipeline and not indexes.has_pipeline(self.pipeline):
                raise DestinationError(f"the ingest pipeline {self.pipeline} does not exist")

    def _create(self, indexes: Indexes) -> None:
        try:
            indexes.ensure(self.index, self.mappings, self.settings)
        except NotAllowed:
            # The first write may still create it, but not as it was asked for.
            if self.mappings or self.settings:
                raise

    @contextmanager
    def _indexes(self) -> Iterator[Indexes]:
        with closing(Client(self)) as client:
            try:
                yield Indexes(client)
            except ConnectionError as error:
                raise DestinationError(f"cannot use the {self}: {error}") from None

    @contextmanager
    def _dataset(self, context: Context) -> Iterator[Dataset]:
        with self._indexes() as indexes:
            yield Dataset(indexes, self.index, context.name)


class _Staged(OpenSearchDestination):
    """The index of a dataset's edition, while it is being built."""

    def prepare(
        self, context: Context, stored: Mapping[str, bytes], workers: int, shape: Shape
    ) -> Commit:
        if workers:
            with self._indexes() as indexes:
                if entries.total(stored).delivered and not indexes.behind(self.index):
                    raise DestinationError(LOST_EDITION.format(self.index))
                self._create(indexes)
        return Commit()
