"""The dataflow's input: one partition for each worker, with a budget for each epoch."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition

from headrace.connectors.source import Reader
from headrace.core.batch import Batch

Reporting = Callable[[], AbstractContextManager[None]]
"""Deals with the exceptions of what is done inside it."""


@dataclass(frozen=True)
class Pace:
    """An epoch's end is the only back-pressure that bytewax has, so this bounds what is in flight.

    Times are in seconds.
    """

    epoch: float
    most_bytes: int
    most_records: int
    reading: float
    """How long one turn goes on reading."""
    pause: float
    """After a turn that has left nothing at hand."""

    @classmethod
    def of(cls, workers: int, commit_interval: float) -> Self:
        brief = min(commit_interval, 0.05)
        if workers == 1:
            return cls(brief, 32 << 20, 50_000, reading=0, pause=min(brief, 0.004))
        # Each worker times its epochs by itself, and waiting for the others counts. One that got
        # ahead would stay so, spinning and hardly reading. So every turn is an epoch.
        return cls(0, 16 << 20, 30_000, reading=0.03, pause=brief)


@dataclass
class Intake(FixedPartitionedSource[Batch | None, None]):
    """Yields batches, and None once in each epoch so that every lane is woken to commit."""

    worker: int
    pace: Pace
    open_reader: Callable[[], Reader]
    stopping: Callable[[], bool]
    is_paused: Callable[[], bool]
    reporting: Reporting

    def list_parts(self) -> list[str]:
        return [str(self.worker)]

    def build_part(self, step_id: str, for_part: str, resume_state: None) -> "_Partition":
        with self.reporting():
            return _Partition(self, self.open_reader())


class _Partition(StatefulSourcePartition[Batch | None, None]):
    def __init__(self, intake: Intake, reader: Reader) -> None:
        self._intake, self._pace, self._reader = intake, intake.pace, reader
        self._awake: datetime | None = None
        self._is_new_epoch, self._has_begun, self._has_ended = True, False, False
        self._bytes = self._records = self._read_at = 0

    def next_batch(self) -> list[Batch | None]:
        if not self._has_begun:
            self._has_begun = True
            return [None]  # Every lane opens, whatever becomes of the source.
        if self._has_ended or self._intake.stopping():
            raise StopIteration
        with self._intake.reporting():
            batches, has_more = ([], False) if self._intake.is_paused() else self._read()
        pause = 0 if has_more or self._has_ended else self._pace.pause
        self._awake = datetime.now(UTC) + timedelta(seconds=pause) if pause else None
        is_first, self._is_new_epoch = self._is_new_epoch, False
        return [None, *batches] if is_first else [*batches]

    def next_awake(self) -> datetime | None:
        return self._awake

    def snapshot(self) -> None:
        self._is_new_epoch, self._bytes, self._records = True, 0, 0

    def close(self) -> None:
        self._reader.close()

    def _read(self) -> tuple[list[Batch], bool]:
        """One turn's batches, and whether the reader may have more."""
        pace, deadline = self._pace, time.monotonic() + self._pace.reading
        read: list[Batch] = []
        while self._bytes < pace.most_bytes and self._records < pace.most_records:
            if not (batches := self._reader.read()):
                self._has_ended = batches is None
                return read, False
            for batch in batches:
                batch.read_at = self._read_at = max(int(time.time() * 1000), self._read_at + 1)
                self._records += len(batch.values)
                self._bytes += batch.size()
            read += batches
            if time.monotonic() >= deadline:
                break
        return read, bool(read)
