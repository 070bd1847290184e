"""Dedup in a user's dataflow: dealing batches out to a fixed number of lanes, and each lane.

bytewax keeps the snapshots of an epoch that a crash left unrecorded. If that epoch is then recorded
without waking a key, the next resume loads the stale snapshot, whose items are yet to be replayed.
So every lane gets a part of every batch, and an empty one at the start of each execution.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from bytewax.operators import StatefulBatchLogic

from headrace.core.document import Document
from headrace.core.errors import InvalidRecord
from headrace.core.identity import SHARDS, Identifier, Marks, shard_of
from headrace.core.runner import Runner
from headrace.operators.items import as_document
from headrace.operators.lane_keys import lane_keys
from headrace.operators.standalone.memory import LaneMemory, Place, Snapshot
from headrace.operators.standalone.settle import Settled, settle
from headrace.operators.standalone.worker import PerWorker

_Row = tuple[Any, bytes | None, bytes | None, bytes | None, int | None]
"""An item with its identity, content, owner and timestamp."""

Parcel = tuple[int, list[_Row], list[tuple[Any, InvalidRecord]]]
"""A lane's number, its part of a batch, and the items that are no records."""

_UNFIT = (TypeError, ValueError, AttributeError, RecursionError)


@dataclass
class Worker:
    stack: ExitStack
    runner: Runner | None


class Dealer:
    def __init__(self, place: Place) -> None:
        self._identifier = Identifier(place.dedup)
        # These spread evenly over any number of workers that divides the number of lanes.
        self._keys = lane_keys(place.lanes)

    def deal(self, items: list[Any]) -> list[tuple[str, Parcel]]:
        lanes = len(self._keys)
        parcels: list[Parcel] = [(lane, [], []) for lane in range(lanes)]
        for row in self._rows(items, refused=parcels[0][2]):
            parcels[shard_of(row[1]) * lanes // SHARDS if row[1] else 0][1].append(row)
        return list(zip(self._keys, parcels, strict=True))

    def _rows(self, items: Sequence[Any], refused: list[tuple[Any, InvalidRecord]]) -> list[_Row]:
        fit: list[Any] = []
        docs: list[Document] = []
        for item in items:
            try:
                docs.append(as_document(item))
                fit.append(item)
            except InvalidRecord as error:
                refused.append((item, error))
        try:
            marks = self._identifier.mark(docs)
        except _UNFIT as error:
            if len(fit) > 1:
                return [row for item in fit for row in self._rows([item], refused)]
            refused.append((fit[0], InvalidRecord(f"the record cannot be compared: {error}")))
            return []
        nothing = [None] * len(docs)
        columns = marks.identities, marks.contents or nothing, marks.owners or nothing
        return list(zip(fit, *columns, [doc.timestamp for doc in docs], strict=True))


class LaneOfItems(StatefulBatchLogic[Parcel, Settled, Snapshot | None]):
    def __init__(self, place: Place, workers: PerWorker[Worker], resumed: Snapshot | None) -> None:
        self._place = place
        self._workers = workers
        self._resumed = resumed
        self._memory: LaneMemory | None = None

    def on_batch(self, values: list[Parcel]) -> tuple[list[Settled], bool]:
        worker = self._workers.mine
        if self._memory is None:  # Only its input tells a logic which lane it is.
            self._memory = LaneMemory(self._place, values[0][0], self._resumed, worker.stack)
            self._resumed = None
        rows = [row for _, part, _ in values for row in part]
        settled = self._settle(self._memory, rows, worker.runner) if rows else Settled()
        for _, _, refused in values:
            for item, error in refused:
                settled.refuse(item, error, worker.runner)
        return [settled], self.RETAIN

    def snapshot(self) -> Snapshot | None:
        return self._memory.snapshot() if self._memory else self._resumed

    @staticmethod
    def _settle(memory: LaneMemory, rows: list[_Row], runner: Runner | None) -> Settled:
        items, identities, contents, owners, timestamps = map(list, zip(*rows, strict=True))
        marks = Marks(identities, contents if contents[0] else None, owners if owners[0] else None)
        candidates = memory.dedup.candidates(marks, timestamps)
        if memory.horizon:
            memory.horizon.observe("", candidates.times)
        memory.dedup.load(candidates)
        return settle(items, runner, (memory.dedup, candidates))
