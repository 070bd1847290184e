"""The interface of a source."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from headrace.connectors.context import Context
from headrace.core.batch import Batch
from headrace.core.errors import SourceError
from headrace.core.plugins import Registry
from headrace.core.settings import Settings
from headrace.state.entries import Position, Progress, SplitEntry


@dataclass
class Split:
    """A part of a source that is read in order: a Kafka partition, a file, a listing."""

    name: str
    topic: str
    partition: int | None
    entry: SplitEntry
    """What the ledger is to hold for it from now on."""
    resume: Position
    end: int
    """The mark at its present end."""
    anew: bool = False
    """The positions stored under this name are of something that has gone."""
    warning: str | None = None
    rewind_to: int | None = None
    """The records from this position on are not those that were read there, so they come again."""


@dataclass(frozen=True)
class Shape:
    """What the job's own topics should be able to take from this source."""

    partitions: int
    message_bytes: int
    topic_config: Mapping[str, str] = field(default_factory=dict)


class PlanOutdated(SourceError):
    """Raised by a reader whose split has changed under it. The job plans again."""


class Reader(ABC):
    @abstractmethod
    def read(self) -> list[Batch] | None:
        """What is at hand, without waiting; None at the end. A split's batches come in order.

        A reader that is waiting out an outage says so through `headrace.core.pauses`.
        """

    @abstractmethod
    def close(self) -> None: ...


class _Nothing(Reader):
    def read(self) -> None:
        return None

    def close(self) -> None:
        pass


NOTHING: Reader = _Nothing()
"""For a worker that has no share of the splits."""


class Source(Settings):
    """A source's settings. Only `open` and `decoder` run in the workers."""

    uses_kafka: ClassVar[bool] = False
    unit: ClassVar[str] = "records"
    """What marks count."""

    @property
    def is_endless(self) -> bool:
        """Whether a run without `drain` goes on until it is stopped."""
        return self.uses_kafka

    @abstractmethod
    def plan(self, context: Context, progress: Progress) -> list[Split]:
        """Where to resume. Changes nothing. Raises SourceError rather than skip or repeat."""

    @abstractmethod
    def open(
        self, context: Context, splits: Sequence[Split], worker: int, workers: int, drain: bool
    ) -> Reader:
        """Read this worker's share of the splits. With `drain`, end at the planned ends."""

    def check(self, context: Context) -> str | None:
        """For `headrace check`: raise if what `plan` leaves unasked cannot be reached.

        Changes nothing. May say what is there, in place of the count of splits.
        """
        return None

    def decoder(self, context: Context) -> Callable[[Batch], Batch] | None:
        """For records that are read in another format, what turns their values into JSON.

        It keeps the bytes in `originals` and puts what it cannot decode in `faults`. It also gets
        redriven letters, whose `originals` are set if their values are JSON already: such a batch
        is not given to it. On ConnectionError the job pauses and gives it the batch again.
        """
        return None

    def shape(self, context: Context) -> Shape:
        return Shape(-1, context.max_record_bytes)

    def has_changed(self, context: Context, splits: Sequence[Split]) -> bool:
        """Asked every few seconds of a job that runs without end. True has it plan again."""
        return False

    def publish(self, context: Context, splits: Sequence[Split], at: Mapping[str, int]) -> None:
        """Tell the outside world of committed positions, by split name."""

    def forget(self, context: Context) -> None:
        """Withdraw what `publish` has told."""

    def obsolete(self, context: Context, splits: Sequence[Split], progress: Progress) -> list[str]:
        """The names of stored splits, none of them planned, that the ledger need keep no more."""
        return []


SOURCES = Registry(
    Source,  # type: ignore[type-abstract]
    "headrace.sources",
    {
        "kafka": "headrace.connectors.kafka.source:KafkaSource",
        "file": "headrace.connectors.file.source:FileSource",
        "arxiv": "headrace.connectors.listings.arxiv:ArxivSource",
        "crossref": "headrace.connectors.listings.crossref:CrossrefSource",
        "openalex": "headrace.connectors.listings.openalex:OpenAlexSource",
        "api": "headrace.connectors.listings.api:ApiSource",
    },
)
