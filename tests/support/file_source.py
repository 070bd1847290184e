"""A file source, planned and read as a job does it, but in this process."""

import json
from io import BytesIO

from headrace.connectors.context import Context
from headrace.connectors.file.reading import formats
from headrace.connectors.file.reading.options import Options
from headrace.connectors.file.source import FileSource
from headrace.core.identity import SHARDS
from headrace.state import entries
from headrace.state.entries import Position
from tests.support.planning import Planned

LIMIT = 16 * 1024 * 1024


def read(data, name, first=1, max_bytes=LIMIT, is_open=False, **options):
    """By number, each record's bytes, or its fault as text."""
    data = data.encode() if isinstance(data, str) else data
    return {
        offset: str(rows.faults[offset]) if offset in rows.faults else value
        for rows in formats.read(BytesIO(data), name, Options(**options), max_bytes, first, is_open)
        for offset, value in zip(rows.offsets, rows.values, strict=True)
    }


def records(data, name, **options):
    return [json.loads(value) for value in read(data, name, **options).values()]


class Follower(Planned):
    def __init__(self, folder, path, **settings):
        context = Context("job", folder, LIMIT, state_folder=folder / ".state")
        super().__init__(FileSource(path=path, **settings), context)

    def read(self, most=None, drain=True):
        """(file, line, value) for each record, up to a crash after `most`. A fault is None."""
        found = []
        reader = self.source.open(self.context, self.splits, 0, 1, drain)
        try:
            while (batches := reader.read()) or (drain and batches is not None):
                for batch in batches:
                    for index, offset in enumerate(batch.offsets):
                        if len(found) == most:
                            self._commit(batch.split, offset, 0)
                            return found
                        origin = batch.origin(index)
                        value = None if offset in batch.faults else batch.values[index]
                        found.append((origin.topic, origin.offset, value))
                    self._commit(batch.split, batch.end, batch.mark)
        finally:
            reader.close()
        return found

    def run(self, **options):
        self.plan()
        return self.read(**options)

    def values(self, **options):
        return [value for _, _, value in self.run(**options)]

    def has_changed(self):
        self.source._pace._look_at = 0
        return self.source.has_changed(self.context, self.splits)

    def _commit(self, split, position, mark):
        key = entries.position_key(range(SHARDS), split)
        before = entries.read(self.stored, key, Position) or Position(0, 0)
        assert position >= before.position
        self.stored[key] = entries.encode(Position(position, max(mark, before.mark)))
