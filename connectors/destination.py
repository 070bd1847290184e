"""The interface of a destination. Some can take the dead letters too."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from math import inf
from typing import ClassVar, NamedTuple

from msgspec import Struct

from headrace.connectors.context import Context
from headrace.connectors.source import Shape
from headrace.core.batch import Origin, Output
from headrace.core.document import Header
from headrace.core.errors import ErrorInfo
from headrace.core.plugins import Registry
from headrace.core.settings import Settings
from headrace.state.ledger import Commit


@dataclass(frozen=True)
class Limits:
    """What a destination refuses. A record is held against these before it counts as delivered."""

    name: str
    message_bytes: float = inf
    """For the value, key and headers together."""
    needs_key: bool = False
    max_age_ms: float = inf
    max_ahead_ms: float = inf
    takes_tombstones: bool = True


class DeadLetter(Struct, frozen=True):
    """A failed record as it was read, and why it failed."""

    job: str
    error: ErrorInfo
    origin: Origin
    """Its `attempts` include those that have just failed."""
    value: bytes | None
    key: bytes | None
    headers: list[Header]
    timestamp: int | None


class StoredLetter(Struct, frozen=True):
    """A dead letter as it is read back."""

    part: int
    """The partition, or the number of the part file."""
    place: int
    """The offset or line there."""
    failed_at: datetime
    letter: DeadLetter
    is_whole: bool = True
    """False if the value had to be cut, or was gone."""


class Writer(ABC):
    """One worker's hold on a destination."""

    limits: Limits
    convert: Callable[[Output], Output] | None = None
    """Gives an output the form in which `write` gets it. It runs before the record counts as
    delivered, so InvalidRecord makes a dead letter. It must not block, or remember the output."""

    @abstractmethod
    def write(self, outputs: list[Output], commit: Commit) -> None:
        """Make the outputs part of the commit: visible if it succeeds, undone if it does not.

        Runs on the committing thread and may block. Every earlier commit has succeeded by then.
        """

    @property
    def needs_commit(self) -> bool:
        """True has `write` called soon, with no outputs if there are none. Asked by the lane."""
        return False

    def render(self, letter: DeadLetter) -> Output:
        """A dead letter in a form that is sure to be taken. Its last two fields are not used."""
        raise NotImplementedError("only a destination that `takes_letters` renders them")

    @abstractmethod
    def close(self) -> None:
        """Not called after a crash."""


class Delivery(NamedTuple):
    """One record, for an index."""

    id: bytes
    """In key mode the key, with the scope if there is one; else the fingerprint in hex. For a
    record with neither, a digest of its place in the source. A replay gives the same id."""
    outputs: list[Output]
    """One for each of its documents. A tombstone has one, whose value is None."""
    key: bytes | None
    """In key mode the bare key. Then this replaces all earlier documents of the id, and a
    tombstone deletes those of the key in every scope."""


class Index(Writer):
    """A destination that can refuse documents. It is written before the commit, and again after
    a crash, so its writes must be upserts."""

    @abstractmethod
    def upsert(self, deliveries: Sequence[Delivery]) -> Mapping[int, Exception]:
        """Returns the failures by index. After an InvalidRecord the record is a dead letter and
        goes to no other destination; after any other it is offered again.

        It blocks, on one of `concurrency` threads. Deliveries under way never share a key or id.
        On ConnectionError or TimeoutError the job pauses and offers them all again.
        """

    batch_records: int = 1000
    batch_bytes: int = 5 * 1024 * 1024
    concurrency: int = 2

    def write(self, outputs: list[Output], commit: Commit) -> None:
        """Not called: `upsert` has been."""


class Destination(Settings):
    """A destination's settings. `stored` is always the ledger's entries."""

    uses_kafka: ClassVar[bool] = False
    is_index: ClassVar[bool] = False
    """`open` gives an Index. A job has one at most."""

    @property
    def is_local(self) -> bool:
        """It is on one host's disk, so a job on several hosts cannot write to it."""
        return not (self.uses_kafka or self.is_index)

    @property
    def takes_letters(self) -> bool:
        """Its writers implement `render`, and it implements `letters`."""
        return False

    @abstractmethod
    def check(self, context: Context, stored: Mapping[str, bytes], for_letters: bool) -> None:
        """Raise if the job could not write here. Changes nothing."""

    def probe(self, context: Context) -> None:
        """For `headrace check` alone: raise for an outage that a run would wait out."""

    @abstractmethod
    def prepare(
        self, context: Context, stored: Mapping[str, bytes], workers: int, shape: Shape
    ) -> Commit:
        """Undo what was never committed, and get ready for this many workers, or for none.

        No worker runs meanwhile, or before the returned commit is made.
        """

    @abstractmethod
    def open(self, context: Context, worker: int) -> Writer: ...

    def letters(
        self,
        context: Context,
        stored: Mapping[str, bytes],
        only: Mapping[int, Collection[int]] | None = None,
    ) -> Iterator[StoredLetter]:
        """This job's committed dead letters, in order within each part. `only` picks places by
        part; those that are gone are left out."""
        raise NotImplementedError("only a destination that `takes_letters` has any")

    def set_aside(self, context: Context, stored: Mapping[str, bytes]) -> list[str]:
        """Make room for a job that starts afresh, deleting nothing. Says what was done."""
        return []


class DatasetDestination(Destination):
    """One that can also hold a dataset (`mode: snapshot`), whose content is replaced as a whole.

    Each build of a dataset is an *edition*, named by some 20 lower-case letters and digits. These
    methods run in the supervisor while no worker does, with the context of the dataset's own job.
    Any of them may be cut short by a crash, and is then called again.
    """

    @abstractmethod
    def stage(self, context: Context, edition: str) -> Destination:
        """What an ordinary run is to write the edition to, out of readers' sight. Changes nothing.

        `check` is called on the result and never on this. Raise if `publish` is sure to fail.
        """

    @abstractmethod
    def publish(self, context: Context, edition: str) -> None:
        """Put the finished edition, which may be empty, in the place of all earlier content."""

    @abstractmethod
    def is_published(self, context: Context, edition: str) -> bool:
        """Whether readers still get this edition. If not, the dataset is built again."""

    @abstractmethod
    def discard(self, context: Context, edition: str) -> None:
        """Remove what is left of the edition's staging. If it is published, it stays so."""

    @abstractmethod
    def delete(self, context: Context) -> None:
        """Remove what the dataset has published, if anything, and nothing else."""


DESTINATIONS = Registry(
    Destination,  # type: ignore[type-abstract]
    "headrace.destinations",
    {
        "kafka": "headrace.connectors.kafka.destination:KafkaDestination",
        "file": "headrace.connectors.file.destination:FileDestination",
        "opensearch": "headrace.connectors.opensearch.destination:OpenSearchDestination",
        "elasticsearch": "headrace.connectors.opensearch.destination:OpenSearchDestination",
        "search": "headrace.connectors.search.destination:SearchDestination",
    },
)
