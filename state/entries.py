"""The ledger's entries, typed. Each is JSON under a key of the form shown."""

from collections import defaultdict
from collections.abc import Mapping
from operator import itemgetter
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from headrace.core.errors import StateError
from headrace.core.identity import SHARDS
from headrace.core.outcomes import Counts

Entry = TypeVar("Entry")

encode = msgspec.json.encode


class Run(Struct):
    """`run`: the run that owns the job."""

    id: str


class Worker(Struct, omit_defaults=True):
    """`worker/N`: the life's counts of one worker number. Written before the number is used."""

    counts: Counts = msgspec.field(default_factory=Counts)
    committed_at: float | None = None
    run: str = ""
    pauses: list[str] = []
    """What it was waiting out in that run."""


class SplitEntry(Struct):
    """`split/NAME`: a Kafka partition or a file that the job knows."""

    start: int
    note: dict[str, Any]
    """The source's own, to tell whether this is still the same partition or file."""
    lost: int = 0


class Unsettled(Struct, array_like=True, order=True, gc=False):
    """A pending record. Only its place is kept: a restart reads it again."""

    offset: int
    shard: int
    attempts: int
    is_at_fault: bool
    """Its failures were no outage."""


class Position(Struct, order=True, omit_defaults=True):
    """`at/FIRST-STOP/NAME`: these shards have settled all of the split before `position`."""

    position: int
    mark: int
    bookmark: str = ""
    """That of the last batch that had one and is wholly settled."""
    ahead: int = 0
    """They have also settled all before this, but for what is `pending`."""
    pending: list[Unsettled] = []

    @property
    def reach(self) -> int:
        return max(self.position, self.ahead)

    def __reduce__(self) -> tuple[Any, ...]:
        """Every checkpoint sends thousands of pending records, which pickle takes one by one."""
        return _position, (encode(self),)


def _position(encoded: bytes) -> Position:
    return msgspec.json.decode(encoded, type=Position)


class PackRange(Struct):
    """`packs/SHARD`: which of a shard's packs count."""

    first: int = 0
    """Packs before this one have been rewritten into later ones."""
    erased: int = 0
    weight: int = 0
    """The size of the shard's packs just after that rewrite."""


def read(entries: Mapping[str, bytes], key: str, kind: type[Entry]) -> Entry | None:
    try:
        return msgspec.json.decode(entries[key], type=kind) if key in entries else None
    except msgspec.DecodeError as error:
        raise StateError(f"the ledger's entry {key!r} is damaged: {error}") from None


def read_all(entries: Mapping[str, bytes], prefix: str, kind: type[Entry]) -> dict[str, Entry]:
    """The entries under `prefix/`, by the rest of their key."""
    prefix += "/"
    found = ((key, read(entries, key, kind)) for key in entries if key.startswith(prefix))
    return {key.removeprefix(prefix): entry for key, entry in found if entry is not None}


def total(entries: Mapping[str, bytes]) -> Counts:
    return sum((w.counts for w in read_all(entries, "worker", Worker).values()), Counts())


def position_key(shards: range, split: str) -> str:
    return f"at/{shards.start}-{shards.stop}/{split}"


class Progress:
    """How far each shard is in each split.

    A lane records one position for its whole range of shards. Ranges differ with the worker
    count, so a shard is as far as the furthest entry that covers it.
    """

    def __init__(self, entries: Mapping[str, bytes]) -> None:
        self.splits = read_all(entries, "split", SplitEntry)
        self._positions: defaultdict[str, dict[range, Position]] = defaultdict(dict)
        for key, position in read_all(entries, "at", Position).items():
            span, _, split = key.partition("/")
            self.advance(range(*map(int, span.split("-"))), split, position)

    def advance(self, shards: range, split: str, position: Position) -> None:
        self._positions[split][shards] = position

    def of_shards(self, split: str) -> list[Position]:
        start = Position(self.splits[split].start, 0)
        reached = [start] * SHARDS
        for shards, position in sorted(self._positions[split].items(), key=itemgetter(1)):
            floor = Position(position.position, position.mark, position.bookmark)
            reached[shards.start : shards.stop] = [max(floor, start)] * len(shards)
        return reached

    def admitted(self, split: str) -> list[int]:
        """For each shard, the offset before which every record is settled or `pending`."""
        reached = [self.splits[split].start] * SHARDS
        for shards, position in sorted(self._positions[split].items(), key=lambda p: p[1].reach):
            reach = max(position.reach, self.splits[split].start)
            reached[shards.start : shards.stop] = [reach] * len(shards)
        return reached

    def reach(self, shards: range, split: str) -> int:
        """How far the entry of just these shards goes."""
        position = self._positions[split].get(shards)
        return position.reach if position else 0

    def pending(self, split: str) -> list[Unsettled]:
        """What some entry has as pending, and none as settled."""
        stored = [
            (shards, position, {each.offset for each in position.pending})
            for shards, position in self._positions.get(split, {}).items()
        ]
        found = {
            each.offset: each
            for each in sorted(each for _, position, _ in stored for each in position.pending)
            if not any(
                each.shard in shards and each.offset < position.reach and each.offset not in listed
                for shards, position, listed in stored
            )
        }
        return list(found.values())

    def count_pending(self) -> int:
        return sum(len(self.pending(split)) for split in list(self._positions))

    def lowest(self, split: str) -> Position:
        """Where reading must resume."""
        return min(self.of_shards(split))

    def is_level(self) -> bool:
        return all(len({p.position for p in self.of_shards(name)}) == 1 for name in self.splits)

    def rewind(self, split: str, to: int) -> dict[str, bytes]:
        """Take back what was settled or pending from `to` on, and return the split's entries."""
        positions = self._positions[split]
        for shards, p in positions.items():
            pending = [each for each in p.pending if each.offset < to]
            positions[shards] = Position(min(p.position, to), p.mark, "", min(p.ahead, to), pending)
        return {position_key(shards, split): encode(p) for shards, p in positions.items()}

    def forget(self, split: str) -> list[str]:
        """Drop the split's positions, and return their keys."""
        return [position_key(shards, split) for shards in self._positions.pop(split, ())]
