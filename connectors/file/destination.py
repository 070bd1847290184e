"""`type: file` as a destination: its settings, and which way of writing they call for."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal, Self

import xxhash
from pydantic import Field, model_validator

from headrace.connectors.context import Context
from headrace.connectors.destination import DatasetDestination, Destination, StoredLetter, Writer
from headrace.connectors.file import letters as letters_in_file
from headrace.connectors.file import paths
from headrace.connectors.file.reading import compression
from headrace.connectors.file.source import PathText
from headrace.connectors.file.writing import durable
from headrace.connectors.file.writing.appending import AppendedPart
from headrace.connectors.file.writing.columns import LONGEST_NAME, MOST_COLUMNS
from headrace.connectors.file.writing.delimited import Delimited
from headrace.connectors.file.writing.layouts import JsonArray, JsonLines, Layout
from headrace.connectors.file.writing.rotating import RotatedPart
from headrace.connectors.file.writing.spools import Rotation
from headrace.connectors.file.writing.whole import WholeFile
from headrace.connectors.source import Shape
from headrace.core.errors import DestinationError
from headrace.core.identity import SHARDS
from headrace.core.settings import problem
from headrace.state.ledger import Commit

Format = Literal["jsonl", "json", "csv", "tsv", "parquet"]
_Part = AppendedPart | RotatedPart

_BY_SUFFIX: dict[str, Format] = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
}
_ONLY_FOR = {
    "delimiter": ("csv", "tsv"),
    "bom": ("csv", "tsv"),
    "columns": ("csv", "tsv", "parquet"),
}


class FileDestination(DatasetDestination):
    """Writes files. The first worker writes `out.jsonl`, and worker N `out.part-N.jsonl`."""

    path: PathText
    """A local path. Missing folders are made."""
    format: Format | None = None
    """By default, the extension says."""
    rotate: Rotation | None = None
    """Write finished files one after the other, in place of one that grows."""
    columns: Annotated[
        list[Annotated[str, Field(max_length=LONGEST_NAME)]], Field(max_length=MOST_COLUMNS)
    ] = []
    """For CSV and Parquet: columns that come first and are always there. Other fields follow."""
    delimiter: Literal[",", ";", "\t", "|"] | None = None
    """For CSV and TSV. By default a comma or a tab."""
    bom: bool = False
    """For CSV and TSV: start with a byte order mark, by which Excel knows UTF-8."""

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if "://" in self.path:
            raise problem("output goes to a local path, not to a URL", "path")
        if (suffix := Path(self.path).suffix.lower()) in compression.EXTENSIONS:
            raise problem(f"output is not compressed. Drop the {suffix}.", "path")
        if not (self.format or suffix in _BY_SUFFIX):
            raise problem(f"name the file {', '.join(_BY_SUFFIX)}, or add a `format`", "path")
        for key, formats in _ONLY_FOR.items():
            if getattr(self, key) and self._format not in formats:
                raise problem(f"is for {' or '.join(formats)}, and this is {self._format}", key)
        if self._format == "parquet" and not find_spec("pyarrow"):
            fix = 'In a clone of Headrace, run: pip install ".[parquet]"'
            raise problem(f"Parquet needs pyarrow. {fix}", "path")
        return self

    def __str__(self) -> str:
        return self.path

    @property
    def takes_letters(self) -> bool:
        return self._format == "jsonl" and not self.rotate

    def letters(
        self,
        context: Context,
        stored: Mapping[str, bytes],
        only: Mapping[int, Collection[int]] | None = None,
    ) -> Iterator[StoredLetter]:
        lengths = {
            worker: (part.path, written.length)
            for worker, part, _ in self._parts(context)
            if isinstance(part, AppendedPart) and (written := part.written(stored))
        }
        if context.is_dataset:
            path = self._locate(context)
            lengths = {0: (path, path.stat().st_size)} if path.exists() else {}
        return letters_in_file.read(context, lengths, only)

    def check(self, context: Context, stored: Mapping[str, bytes], for_letters: bool) -> None:
        with durable.writing(path := self._locate(context)):
            for _, part, former in self._parts(context):
                part.verify(stored)
                if former.is_unfinished(stored):
                    former.verify(stored)
            durable.require_writable(path)

    def prepare(
        self, context: Context, stored: Mapping[str, bytes], workers: int, shape: Shape
    ) -> Commit:
        commit = Commit()
        with durable.writing(self._locate(context)):
            for worker, part, former in self._parts(context):
                if former.is_unfinished(stored):
                    commit.entries[former.key] = former.prepare(stored, for_writing=False)
                if worker < workers or part.is_unfinished(stored):
                    commit.entries[part.key] = part.prepare(stored, for_writing=worker < workers)
        return commit

    def open(self, context: Context, worker: int) -> Writer:
        return next(part for n, part, _ in self._parts(context) if n == worker).open()

    def set_aside(self, context: Context, stored: Mapping[str, bytes]) -> list[str]:
        done: list[str] = []
        with durable.writing(self._locate(context)):
            for part in (part for _, *both in self._parts(context) for part in both):
                # A reset is the way out when this fails, and then keeps the files as they are.
                with suppress(DestinationError):
                    if part.is_unfinished(stored):
                        part.prepare(stored, for_writing=False)
                done += durable.set_aside(part.files())
        return done

    def stage(self, context: Context, edition: str) -> Destination:
        self._whole(context).check()
        return FileDestination(path=str(self._whole(context).staged(edition)), format="jsonl")

    def publish(self, context: Context, edition: str) -> None:
        with durable.writing(self._locate(context)):
            self._whole(context).publish(edition, self._layout())

    def is_published(self, context: Context, edition: str) -> bool:
        with durable.writing(self._locate(context)):
            return self._whole(context).is_published(edition)

    def discard(self, context: Context, edition: str) -> None:
        with durable.writing(self._locate(context)):
            self._whole(context).discard(edition)

    def delete(self, context: Context) -> None:
        with durable.writing(self._locate(context)):
            self._whole(context).delete()

    @property
    def _format(self) -> Format:
        return self.format or _BY_SUFFIX[Path(self.path).suffix.lower()]

    def _layout(self) -> Layout:
        if self._format == "parquet":
            from headrace.connectors.file.writing.parquet import Parquet

            return Parquet(self.columns)
        if self._format in ("csv", "tsv"):
            delimiter = self.delimiter or ("," if self._format == "csv" else "\t")
            return Delimited(delimiter, self.bom, self.columns)
        return JsonArray() if self._format == "json" else JsonLines()

    def _locate(self, context: Context) -> Path:
        return paths.locate(context.folder, self.path)

    def _parts(self, context: Context) -> Iterator[tuple[int, _Part, _Part]]:
        """Each worker's part; and the one that it had if `rotate` has been added or removed."""
        folder, whole, layout = context.folder, self._locate(context), self._layout()
        for worker in range(SHARDS):
            appended = AppendedPart.of(folder, whole, layout, worker)
            rotated = RotatedPart.of(folder, whole, layout, worker, self.rotate)
            if layout.can_grow and not self.rotate:
                yield worker, appended, rotated
            else:
                yield worker, rotated, appended

    def _whole(self, context: Context) -> WholeFile:
        path = self._locate(context)
        name = xxhash.xxh3_64_hexdigest(paths.ledger_name(context.folder, path).encode())
        return WholeFile(path, context.state_folder / "files" / name)
