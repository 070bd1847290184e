"""The ledger: two key-value logs that commit together with a job's output."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from math import inf

from headrace.core.batch import Output
from headrace.core.errors import DestinationError, StateError


def worker_name(worker: int | str) -> str:
    return f"worker-{worker}"


@dataclass
class Commit:
    """What happens all together or not at all. A value of None deletes its key."""

    entries: dict[str, bytes | None] = field(default_factory=dict)
    """Small facts, all read at every start."""
    packs: dict[str, bytes | None] = field(default_factory=dict)
    """Fingerprints in bulk, read only as far as the index lacks them."""
    messages: list[tuple[str, list[Output]]] = field(default_factory=list)
    """Output by Kafka topic. Only the Kafka form takes it."""


class Fenced(StateError):
    """This writer can commit no more."""

    def __init__(self, message: str = "another run of this job has taken over") -> None:
        super().__init__(message)


class Refused(DestinationError):
    """Nothing was committed, because the broker will not take some of the messages."""

    def __init__(self, reasons: dict[tuple[str, int], str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons
        """By the split and offset of the record that each came from."""

    def __str__(self) -> str:
        (split, offset), reason = next(iter(self.reasons.items()))
        return f"the record at {split} offset {offset} was refused: {reason}"


class Ledger(ABC):
    """Anyone may read. Writing starts with `claim`."""

    @abstractmethod
    def exists(self) -> bool: ...

    def require_creatable(self) -> None:  # noqa: B027
        """Raise if `create` would not be allowed."""

    def set_aside_if_damaged(self) -> list[str]:
        """For a reset: make room for a new ledger, deleting nothing. Says what was done."""
        return []

    @abstractmethod
    def create(self) -> None:
        """Make the ledger if it is missing, and check that it is fit for use."""

    @abstractmethod
    def claim(self, writer: str, message_bytes: float = inf) -> None:
        """Become the one writer of this name: an earlier one can commit nothing more.

        `message_bytes` is the lowest size limit of the topics that commits will write to.
        """

    @abstractmethod
    def fence(self, writers: Iterable[str]) -> None:
        """Keep earlier writers of these names from committing, and undo what they left open."""

    @abstractmethod
    def commit(self, commit: Commit) -> None:
        """Blocks through outages until the commit is durable. Raises Fenced or Refused."""

    @abstractmethod
    def entries(self, wait: bool = True) -> dict[str, bytes]:
        """Without `wait`, a commit that is still open may hide those that came after it."""

    @abstractmethod
    def poll(self, key: str) -> bytes | None:
        """One entry, without waiting for open commits. It is cheap to ask again and again."""

    @abstractmethod
    def packs(self, cursor: int, wait: bool = True) -> Iterator[tuple[str, bytes]]:
        """The packs committed from `cursor` on, oldest first. Deleted ones may still appear."""

    @abstractmethod
    def cursor(self) -> int:
        """A place after every pack committed so far, and before any that begins later."""

    @abstractmethod
    def close(self) -> None: ...


def take_over(ledger: Ledger, run: bytes, seen: Mapping[str, bytes]) -> dict[str, bytes]:
    """Name a new run in a claimed ledger, and fence every worker that the job ever had.

    `seen` is an earlier look at the entries. Returns them as no old worker can change them.
    """
    ledger.commit(Commit({"run": run}))
    fenced: set[str] = set()
    while True:
        workers = {worker_name(key[7:]) for key in seen if key.startswith("worker/")}
        ledger.fence(workers - fenced)
        fenced |= workers
        seen = stored = ledger.entries()
        if sum(key.startswith("worker/") for key in stored) <= len(fenced):
            return stored
