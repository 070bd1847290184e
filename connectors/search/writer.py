"""Writes to an index. The engine has one writer at a time, so workers take turns by batch."""

import fcntl
import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import tantivy

from headrace.connectors.destination import Delivery, Index, Limits
from headrace.connectors.file.writing import durable
from headrace.connectors.opensearch import ids
from headrace.connectors.search import engine, folder
from headrace.connectors.search.entries import Entry, EntryMaker
from headrace.connectors.search.folder import Manifest
from headrace.connectors.search.vectors import Table

log = logging.getLogger(__name__)

_HEAP_PER_THREAD = 48_000_000
# Each leaves a segment at every commit, and those have to be merged.
_THREADS = 2


class SearchWriter(Index):
    batch_records = 10_000
    batch_bytes = 16 * 1024 * 1024

    def __init__(
        self, path: Path, manifest: Manifest, is_keyed: bool, expected: list[list[str]]
    ) -> None:
        """The first documents are `expected` to have text in one field of each of these groups."""
        self.limits = Limits(f"the search index {path}", takes_tombstones=is_keyed)
        self._path, self._manifest = path, manifest
        self._maker = EntryMaker(manifest.layout, manifest.vector)
        self._expected = expected
        self._lock, self._stack = threading.Lock(), ExitStack()
        self._held: tuple[tantivy.IndexWriter, Table] | None = None

    def upsert(self, deliveries: Sequence[Delivery]) -> Mapping[int, Exception]:
        records, deleted_keys, entries = [], [], list[Entry]()
        for record, outputs, key in deliveries:
            if values := [output[0] for output in outputs if output[0] is not None]:
                records.append(name := ids.first(record))
                entries += self._maker.entries(record, name, key, values)
            elif key is not None:
                deleted_keys.append(ids.first(key))
        if entries:
            self._look_for_fields(entries)
        rows = [
            (document[engine.RECORD][0], document.get_first(engine.KEY), matrix)
            for document, matrix in entries
            if matrix is not None
        ]
        with folder.faults(self._path), self._turn() as (writer, table):
            earlier, numbers = table.last(), iter(table.add(rows))
            for field, names in ((engine.RECORD, records), (engine.KEY, deleted_keys)):
                for name in names:
                    writer.delete_documents_by_term(field, name)
            for document, matrix in entries:
                document.add_unsigned(engine.VECTORS, 0 if matrix is None else next(numbers))
                writer.add_document(document)
            writer.commit()
            durable.sync_folder(self._path / self._manifest.words)
            if earlier:
                table.remove(records, deleted_keys, up_to=earlier)
        return {}

    def close(self) -> None:
        with self._lock, folder.faults(self._path):
            self._let_go()

    @contextmanager
    def _turn(self) -> Iterator[tuple[tantivy.IndexWriter, Table]]:
        """A worker that is alone keeps its turn, so that merging goes on behind its batches."""
        with self._lock:
            is_kept = False
            try:
                self._held = self._held or (
                    self._stack.enter_context(_writing(self._path / self._manifest.words)),
                    self._stack.enter_context(closing(Table(self._path / self._manifest.vectors))),
                )
                yield self._held
                is_kept = self._manifest.has_one_writer
            finally:
                if not is_kept:
                    self._let_go()

    def _let_go(self) -> None:
        self._held = None
        self._stack.close()

    def _look_for_fields(self, entries: Sequence[Entry]) -> None:
        groups, self._expected = self._expected, []
        for group in groups:
            names = [engine.text_field(self._manifest.layout.fields.index(f)) for f in group]
            if not any(document.get_first(name) for document, _ in entries for name in names):
                fix = "If their text is elsewhere, name it in the destination's `fields`."
                log.warning("The first documents have no `%s` to search in. %s", group[0], fix)


def build(path: Path, new: Manifest, old: Manifest | None) -> None:
    """Make the parts of an index, with the entries and the vectors of the old one if given."""
    durable.make_folder(path)
    engine.create(path / new.words, new.layout)
    if old:
        maker = EntryMaker(new.layout, new.vector)
        searcher = engine.open_index(path / old.words).searcher()
        found = searcher.search(tantivy.Query.all_query(), searcher.num_docs or 1).hits
        with _writing(path / new.words) as writer:
            for _, address in found:
                writer.add_document(maker.again(searcher.doc(address)))
            writer.commit()
    else:
        Table(path / new.vectors, create=True).close()
    durable.sync_folder(path / new.words)
    durable.sync_folder(path)


@contextmanager
def _writing(words: Path) -> Iterator[tantivy.IndexWriter]:
    """Waits for its turn, and at the end for the merges that it has begun."""
    with (words / ".turn").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Opened anew, as it keeps the list of the index's files, which other workers change.
        writer = engine.open_index(words).writer(_HEAP_PER_THREAD * _THREADS, _THREADS)
        try:
            # What a crash left has the very names that writing the same batch again would use.
            writer.garbage_collect_files()
            yield writer
        finally:
            writer.wait_merging_threads()
