"""Reads planned splits, one after another."""

import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import IO, Any

from headrace.connectors.file.reading import formats
from headrace.connectors.file.reading.feed import CHUNK, Rows
from headrace.connectors.file.reading.options import Options
from headrace.connectors.file.tracking import bundles
from headrace.connectors.file.tracking.bundles import SLOT, BundleSplit
from headrace.connectors.file.tracking.planner import is_open, version_of
from headrace.connectors.file.tracking.store import Store
from headrace.connectors.source import PlanOutdated, Reader, Split
from headrace.core.batch import Batch, Origin
from headrace.core.errors import SourceError

log = logging.getLogger(__name__)

_BATCH_SECONDS = 0.05


def as_batch(name: str, rows: Rows, mark: int) -> Batch:
    nothing: list[Any] = [None] * len(rows.offsets)
    return Batch(
        split=name,
        topic=name,
        end=rows.end,
        mark=mark,
        offsets=rows.offsets,
        values=rows.values,  # type: ignore[arg-type]
        keys=nothing,
        headers=[*nothing],
        timestamps=[*nothing],
        faults=rows.faults,
        decoded=rows.decoded,
    )


def file_batches(
    raw: IO[bytes], name: str, options: Options, max_bytes: int, first: int = 1, held: bool = False
) -> Iterator[Batch]:
    """Closes `raw`. Only the last has the file's size as its mark, unless the end is `held`."""
    with raw:
        size, end, mark = raw.seek(0, 2), first, raw.seek(0)
        if not size:
            return
        for rows in formats.read(raw, name, options, max_bytes, first, held):
            done = raw.tell() if rows.share is None else int(size * rows.share)
            end, mark = rows.end, min(done, size - 1)
            yield as_batch(name, rows, mark)
    yield as_batch(name, Rows(end), mark if held else size)


@dataclass
class FileReader(Reader):
    store: Store
    options: Options
    max_bytes: int
    splits: Sequence[Split]
    on_idle: Callable[[], None] | None
    """If given, it is called at the end, and the reader then waits to be stopped."""

    def __post_init__(self) -> None:
        self._batches = self._read()

    def read(self) -> list[Batch] | None:
        try:
            batch = next(self._batches)
        except StopIteration:
            return [] if self.on_idle else None
        return [batch] if batch else []

    def close(self) -> None:
        self._batches.close()

    def _read(self) -> Generator[Batch | None, None, None]:
        for split in self.splits:
            if split.resume.mark >= split.end:
                continue
            try:
                yield from (
                    self._bundle(split) if isinstance(split, BundleSplit) else self._file(split)
                )
            except SourceError as error:
                if isinstance(error, PlanOutdated) or not self.on_idle:
                    raise
                log.error("Left unfinished until it changes: %s", error)
        if self.on_idle:
            self.on_idle()

    def _file(self, split: Split) -> Iterator[Batch | None]:
        raw = yield from self.store.fetch(split.topic, version_of(split.entry))
        first, held = split.resume.position, is_open(split.entry)
        yield from file_batches(raw, split.name, self.options, self.max_bytes, first, held)

    def _bundle(self, split: BundleSplit) -> Iterator[Batch | None]:
        members, store = bundles.members(split.entry), self.store
        start, first = divmod(split.resume.position, SLOT)
        mark = sum(member.version.size for member in members[:start])
        heap = _Heap(split.name)
        for slot in range(start, len(members)):
            name, version = members[slot].name, members[slot].version
            if slot not in split.absent:
                raw = yield from store.fetch(store.place(name), version)
                with raw:
                    for rows in formats.read(raw, name, self.options, self.max_bytes, first or 1):
                        if heap.add(name, slot * SLOT, rows):
                            yield heap.take(slot * SLOT + rows.end, mark)
            mark, first = mark + version.size, 1
        yield heap.take(len(members) * SLOT, split.end)


class _Heap:
    """Gathers the records of several files into one batch."""

    def __init__(self, split: str) -> None:
        self._split = split
        self._clear()

    def add(self, name: str, base: int, rows: Rows) -> bool:
        """Returns whether it is time to take them."""
        for line in rows.offsets:
            self._origins[base + line] = Origin(name, name, None, line)
        if rows.faults:
            self._faults |= {base + line: fault for line, fault in rows.faults.items()}
        self._values += rows.values
        self._decoded += rows.decoded
        self._size += sum(map(len, rows.values))
        return self._size >= CHUNK or monotonic() > self._due

    def take(self, end: int, mark: int) -> Batch:
        decoded = self._decoded if len(self._decoded) == len(self._values) else []
        rows = Rows(end, [*self._origins], self._values, self._faults, decoded)
        batch = as_batch(self._split, rows, mark)
        batch.origins = self._origins
        self._clear()
        return batch

    def _clear(self) -> None:
        self._origins: dict[int, Origin] = {}
        self._faults: dict[int, Exception] = {}
        self._values: list[bytes] = []
        self._decoded: list[dict[str, Any]] = []
        self._size, self._due = 0, monotonic() + _BATCH_SECONDS
