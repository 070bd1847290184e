"""Files that grow where they are read. The ledger holds each one's committed length."""

import glob
import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from headrace.connectors.destination import DeadLetter, Limits, Writer
from headrace.connectors.file import letters, paths
from headrace.connectors.file.writing import blocks, durable
from headrace.connectors.file.writing.columns import Columns
from headrace.connectors.file.writing.delimited import Delimited
from headrace.connectors.file.writing.layouts import JsonLines, Layout
from headrace.core.batch import Output
from headrace.core.errors import DestinationError
from headrace.state import entries
from headrace.state.ledger import Commit


class Written(Struct, omit_defaults=True):
    """The ledger's entry `file/NAME`."""

    length: int
    """Without the layout's ending."""
    tail: str
    open: bool
    """A run is writing, or was when it died, so bytes past `length` are ours to cut."""
    layout: str = "jsonl"
    replacement: str | None = None
    """A hidden copy with more columns, of which this entry speaks until it has been moved."""


@dataclass
class AppendedPart:
    """One worker's file."""

    path: Path
    key: str
    layout: Layout

    @classmethod
    def of(cls, folder: Path, whole: Path, layout: Layout, worker: int) -> "AppendedPart":
        path = paths.part(whole, worker)
        return cls(path, f"file/{paths.ledger_name(folder, path)}", layout)

    def written(self, stored: Mapping[str, bytes]) -> Written | None:
        return entries.read(stored, self.key, Written)

    def is_unfinished(self, stored: Mapping[str, bytes]) -> bool:
        return bool((written := self.written(stored)) and written.open)

    def verify(self, stored: Mapping[str, bytes]) -> None:
        written = self.written(stored)
        path, length = self._holder(written), written.length if written else 0
        if written and length and written.layout != self.layout.name:
            raise DestinationError(
                f"{path} is {written.layout}, and cannot go on as {self.layout.name}. "
                f"Change that back, {durable.WAY_OUT}"
            )
        if not durable.require_length(path, length):
            return
        with path.open("rb") as file:
            ending = self.layout.ending(length)
            is_as_left = os.pread(file.fileno(), len(ending) + 1, length) == ending
            is_same = written and durable.tail(file, length) == written.tail
        if not (
            (is_as_left and not length) or (written and is_same and (written.open or is_as_left))
        ):
            raise durable.not_ours(path, "Undo the change" if length else "Move the file")

    def prepare(self, stored: Mapping[str, bytes], for_writing: bool) -> bytes:
        """Cut the file back to what was committed, and return its entry."""
        self.verify(stored)
        written = self.written(stored)
        length, holder = written.length if written else 0, self._holder(written)
        durable.make_folder(self.path.parent)
        with durable.open_locked(holder, self.path) as file:
            if holder != self.path:
                durable.move(holder, self.path.resolve())
            for abandoned in self.path.resolve().parent.glob(glob.escape(self.copy(0).stem) + ".*"):
                abandoned.unlink()
            file.seek(length)
            entry = self.end(file)
            entry.open = for_writing
        durable.sync_folder(self.path.parent)
        return entries.encode(entry)

    def open(self) -> Writer:
        if isinstance(self.layout, Delimited):
            return _TableWriter(self, self.layout)
        assert isinstance(self.layout, JsonLines)
        return _JsonWriter(self, self.layout)

    def files(self) -> Iterator[Path]:
        yield self.path

    def end(self, file: BinaryIO) -> Written:
        """End the file where it stands, and make it durable."""
        length = file.tell()
        file.write(self.layout.ending(length))
        file.truncate()
        durable.sync(file)
        file.seek(length)
        return Written(length, durable.tail(file, length), True, self.layout.name)

    def copy(self, columns: int) -> Path:
        real = self.path.resolve()
        return real.with_name(f".{real.name}.columns.{columns}")

    def _holder(self, written: Written | None) -> Path:
        if written and written.replacement:
            copy = self.path.resolve().with_name(written.replacement)
            return copy if copy.exists() else self.path
        return self.path


class _Appender(Writer):
    def __init__(self, part: AppendedPart) -> None:
        self._part = part
        self.limits = Limits(str(part.path), takes_tombstones=False)
        with durable.writing(part.path):
            self._file = durable.open_locked(part.path)
            size = self._file.seek(0, os.SEEK_END)
            self._file.seek(max(size - len(part.layout.ending(size)), 0))

    def close(self) -> None:
        self._file.close()


class _JsonWriter(_Appender):
    def __init__(self, part: AppendedPart, layout: JsonLines) -> None:
        super().__init__(part)
        self._encode = layout.encode

    def write(self, outputs: list[Output], commit: Commit) -> None:
        with durable.writing(self._part.path):
            for group in blocks.groups(outputs, blocks.WRITE_BYTES):
                self._file.write(self._encode(group, not self._file.tell()))
            commit.entries[self._part.key] = entries.encode(self._part.end(self._file))

    def render(self, letter: DeadLetter) -> Output:
        return letters.render(letter)


class _TableWriter(_Appender):
    """A new field has the file copied with a wider header. The copy is written from then on, and
    takes the file's place once a commit has named it."""

    def __init__(self, part: AppendedPart, layout: Delimited) -> None:
        super().__init__(part)
        self._layout = layout
        with durable.writing(part.path):
            self._header = layout.read_header(part.path)
        self._columns = Columns([*self._header, *layout.first_columns])
        self._copy: Path | None = None

    @property
    def needs_commit(self) -> bool:
        return self._copy is not None

    def write(self, outputs: list[Output], commit: Commit) -> None:
        part, layout = self._part, self._layout
        coming = list(blocks.from_outputs(outputs, blocks.BLOCK_BYTES))
        layout.notice(coming, self._columns)
        with durable.writing(part.path):
            if self._copy:
                durable.move(self._copy, part.path.resolve())
                self._copy = None
            if len(self._columns.names) > len(self._header):
                self._widen(list(self._columns.names))
            self._file.writelines(layout.rows(block, self._columns) for block in coming)
            entry = part.end(self._file)
        entry.replacement = self._copy.name if self._copy else None
        commit.entries[part.key] = entries.encode(entry)

    def _widen(self, names: list[str]) -> None:
        header, before, self._header = self._layout.header(names), self._header, names
        if not before:
            self._file.write(header)
            return
        self._copy = self._part.copy(len(names))
        with self._file as old:
            self._file = durable.open_locked(self._copy, self._part.path)
            shutil.copymode(self._part.path, self._copy)
            self._file.write(header)
            old.seek(len(self._layout.header(before)))
            self._layout.copy_wider(old, self._file, len(names) - len(before))
        durable.sync_folder(self._copy.parent)
