"""`type: file` as a source."""

import logging
import os
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, PrivateAttr, model_validator

from headrace.connectors.context import Context
from headrace.connectors.file.reading import formats
from headrace.connectors.file.reading.options import Options
from headrace.connectors.file.tracking import remote, watching
from headrace.connectors.file.tracking.local import Local
from headrace.connectors.file.tracking.planner import Planner, obsolete
from headrace.connectors.file.tracking.reader import FileReader, file_batches
from headrace.connectors.file.tracking.settling import Settling
from headrace.connectors.file.tracking.store import File, Store, finish
from headrace.connectors.source import Reader, Source, Split
from headrace.core import codec
from headrace.core.batch import Batch
from headrace.core.document import Document
from headrace.core.errors import InvalidRecord, SourceError
from headrace.core.failure import Failure, describe
from headrace.core.settings import Seconds, base_folder
from headrace.state.entries import Progress

log = logging.getLogger(__name__)

PathText = Annotated[
    str,
    BeforeValidator(lambda path: os.fspath(path) if isinstance(path, Path) else path),
    Field(min_length=1),
]

_URL_POLL_SECONDS = 30


class FileSource(Source, Options):
    """Reads files. One that has grown is continued, and one that was replaced is read anew."""

    unit: ClassVar[str] = "bytes"

    path: PathText = Field(repr=False)
    """A file, a folder, a pattern such as `in/**/*.csv`, or a URL. Read in the order of names."""
    storage_options: dict[str, Any] = Field(default={}, repr=False)
    """Settings for the fsspec file system of a URL, such as `headers` or `key`."""
    watch: bool = False
    """Run until stopped, and take files as they appear or change."""
    settle: Seconds = 3
    """How long a file that may be half written must stay the same to count as whole."""
    require_line_end: bool = False
    """In a local file, a last row without a line break is half written, and waits for the rest."""
    poll: Seconds | None = None
    """The least time between two looks at a watched source. By default 30s for a URL."""

    _pace: watching.Pace = PrivateAttr(default_factory=watching.Pace)

    def __str__(self) -> str:
        return remote.without_credentials(self.path)

    @model_validator(mode="after")
    def _notice_secrets(self) -> Self:
        if remote.is_url(self.path):
            remote.notice_secrets(self.path, self.storage_options)
        return self

    @property
    def is_endless(self) -> bool:
        return self.watch

    def plan(self, context: Context, progress: Progress) -> list[Split]:
        store, is_first = self._store_of(context), not self._pace.has_planned
        self._pace.has_planned = True
        files = self._files(store, tell=is_first)
        if not (files or progress.splits or self.watch):
            raise _nothing_found(store)
        settling = self._settling(store)
        if (is_first or not self.watch) and settling.wait_for(files):
            files = self._files(store)
        planner = Planner(settling, context.max_record_bytes, progress)
        splits = planner.plan(files)
        if planner.unfinished and context.is_dataset:
            name = planner.unfinished[0]
            raise SourceError(f"{name} is not whole yet. Run the job when it has been written.")
        if planner.unfinished and not self.watch:
            names = ", ".join(planner.unfinished[:10])
            log.warning("Not whole yet, so the rest is left for a later run: %s", names)
        return splits

    def open(
        self, context: Context, splits: Sequence[Split], worker: int, workers: int, drain: bool
    ) -> Reader:
        # One reader keeps the files in order, so the first copy and the last update are the same
        # on every run.
        on_idle = partial(watching.mark_as_read, context.state_folder, splits)
        return FileReader(
            self._store_of(context),
            self,
            context.max_record_bytes,
            [] if worker else splits,
            on_idle if self.watch and not (drain or worker) else None,
        )

    def has_changed(self, context: Context, splits: Sequence[Split]) -> bool:
        def has_news() -> bool:
            store = self._store_of(context)
            return watching.has_news(self._settling(store), self._files(store), splits)

        usual = _URL_POLL_SECONDS if remote.is_url(self.path) else 0
        every = usual if self.poll is None else self.poll
        return self.watch and self._pace.look(context.state_folder, splits, every, has_news)

    def obsolete(self, context: Context, splits: Sequence[Split], progress: Progress) -> list[str]:
        return obsolete(self._store_of(context), splits, progress)

    def batches(self, max_bytes: int = codec.MAX_RECORD_BYTES) -> Iterator[Batch]:
        """Everything, from the start, outside any job. Names are checked before it returns."""
        store = self._store(base_folder())
        if not (files := self._files(store, tell=True)):
            raise _nothing_found(store)
        return chain.from_iterable(
            file_batches(finish(store.fetch(file.place, None)), file.name, self, max_bytes)
            for file in files
        )

    def documents(self) -> Iterator[Document | Failure]:
        """For `Pipeline.run_all`. A bad record comes as a Failure."""
        for batch in self.batches():
            for index, value in enumerate(batch.values):
                try:
                    if fault := batch.faults.get(batch.offsets[index]):
                        raise fault
                    yield batch.document(index, codec.decode(value or b"", codec.MAX_RECORD_BYTES))
                except InvalidRecord as error:
                    yield Failure(batch.document(index, {}), describe(error, "decode"))

    def _settling(self, store: Store) -> Settling:
        return Settling(store, self, self.settle, self.watch, self.require_line_end)

    def _store_of(self, context: Context) -> Store:
        state = context.state_folder
        own = [*context.own_files, state] if state.name else context.own_files
        return self._store(context.folder, own, state if state.name and state.is_dir() else None)

    def _store(self, folder: Path, own: Sequence[Path] = (), scratch: Path | None = None) -> Store:
        if remote.is_url(self.path):
            return remote.Remote(self.path, self.storage_options, scratch)
        return Local(folder, self.path.removeprefix("file://"), own)

    def _files(self, store: Store, tell: bool = False) -> list[File]:
        files, strays = [], []
        layouts: set[formats.Layout] = set()
        for file in store.files():
            if "/~$" in file.place:  # Office's lock files
                continue
            if (layout := formats.layout(file.name, self.format)) in layouts:
                files.append(file)
            elif layout.is_known:
                formats.require(layout.format)
                layouts.add(layout)
                files.append(file)
            else:
                strays.append(file.name)
        # Uploads pass through a watched folder under other names, such as x.csv.part.
        is_pattern = not os.path.isfile(str(store)) if store.is_local else "*" in str(store)
        if strays and not (store.is_folder or (self.watch and is_pattern)):
            raise formats.unknown(strays[0])
        if strays and tell:
            log.warning("Passing over %d file(s) of no known format: %s", len(strays), strays[0])
        return files


def _nothing_found(store: Store) -> SourceError:
    if store.is_folder:
        return SourceError(f"{store} is a folder with no file of a known format. Give `format`.")
    return SourceError(f"no input file matches {store}")
