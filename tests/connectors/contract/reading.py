"""Runs a source as a job does, in this process: plan, read, commit, publish."""

import json
import time
from contextlib import ExitStack, closing
from typing import NamedTuple

from headrace.connectors import Position, Progress
from headrace.core.identity import SHARDS
from headrace.state import entries
from tests.support.planning import Planned


class Read(NamedTuple):
    split: str
    offset: int
    value: bytes
    fault: Exception | None

    @property
    def data(self):
        return json.loads(self.value)


class Reading(Planned):
    """`committed` is what has been settled over all runs."""

    def __init__(self, source, context, stored=()):
        super().__init__(source, context, stored)
        self.committed = []

    def run(self, workers=1, crash_after=None, until=None):
        """Returns what this run committed. With `crash_after`, only so many records are, and the
        run is cut off. With `until` it is a run without `drain`, stopped once that holds."""
        splits, before = self.plan(), len(self.committed)
        room = float("inf") if crash_after is None else crash_after
        deadline = time.monotonic() + 60
        with ExitStack() as stack:
            readers = [
                stack.enter_context(
                    closing(self.source.open(self.context, splits, worker, workers, not until))
                )
                for worker in range(workers)
            ]
            while readers and not (until and until()):
                assert time.monotonic() < deadline, "the source does not end"
                reader = readers.pop(0)
                if (batches := reader.read()) is not None:
                    readers.append(reader)
                for batch in batches or ():
                    if not self._commit(batch, room - (len(self.committed) - before)):
                        return self.committed[before:]
                if not batches:
                    time.sleep(0.001)
        return self.committed[before:]

    def _commit(self, batch, room):
        """As a lane does, it skips what is settled. Returns whether the batch was done."""
        if decode := self.source.decoder(self.context):
            batch = decode(batch)
        reached = Progress(self.stored).lowest(batch.split)
        columns = batch.offsets, batch.values, batch.keys, batch.headers, batch.timestamps
        assert len(set(map(len, columns))) == 1
        fresh = [
            Read(batch.split, offset, value, batch.faults.get(offset))
            for offset, value in zip(batch.offsets, batch.values, strict=True)
            if offset >= reached.position
        ]
        mark, bookmark = max(batch.mark, reached.mark), batch.bookmark or reached.bookmark
        position = Position(batch.end, mark, bookmark)
        if is_cut := len(fresh) > room:
            position = Position(fresh[room].offset, reached.mark, reached.bookmark)
        self.committed += fresh[:room] if is_cut else fresh
        key = entries.position_key(range(SHARDS), batch.split)
        self.stored[key] = entries.encode(max(position, reached))
        progress = Progress(self.stored)
        at = {split.name: progress.lowest(split.name).position for split in self.splits}
        self.source.publish(self.context, self.splits, at)
        return not is_cut
