"""Which format a file has, and the one way in to all of them."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from importlib.util import find_spec
from typing import IO, NamedTuple, get_args

from headrace.connectors.file.reading import compression, delimited, json_values, lines
from headrace.connectors.file.reading.feed import Damaged, Feed, Rows
from headrace.connectors.file.reading.options import Format, Options
from headrace.connectors.file.reading.whole import read_document
from headrace.core import extraction
from headrace.core.errors import ConfigError, SourceError

EXTENSIONS: dict[str, Format] = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".txt": "text",
    ".md": "markdown",
    ".markdown": "markdown",
    ".html": "html",
    ".htm": "html",
    ".pdf": "pdf",
    ".docx": "docx",
}
DOCUMENTS = frozenset(get_args(extraction.Kind))
IN_LINES = frozenset({"jsonl", "csv", "tsv"})


class Layout(NamedTuple):
    format: Format | None
    """None if the name does not say. A zip file's member may."""
    compression: str

    @property
    def is_known(self) -> bool:
        return bool(self.format) or self.compression == ".zip"

    @property
    def can_be_tailed(self) -> bool:
        return self.format in IN_LINES and not self.compression


def layout(name: str, given: Format | None) -> Layout:
    stem, dot, last = name.rpartition(".")
    return _plain(last if dot else "", given) or Layout(
        given or EXTENSIONS.get(stem[stem.rfind(".") :].lower()), f".{last.lower()}"
    )


@lru_cache
def _plain(last: str, given: Format | None) -> Layout | None:
    """None for a compressed file. It is asked several times for each file of a large folder."""
    if (extension := f".{last.lower()}") in compression.EXTENSIONS:
        return None
    return Layout(given or EXTENSIONS.get(extension), "")


def unknown(name: str) -> SourceError:
    if name.lower().endswith((".xlsx", ".xls", ".ods")):
        return SourceError(f"{name} is a workbook. Save its sheet as CSV UTF-8.")
    return SourceError(
        f"{name} is not named {', '.join(EXTENSIONS)}, so give its format: "
        f"one of {', '.join(get_args(Format))}."
    )


def require(kind: Format | None) -> None:
    """Raises ConfigError if the format needs an extra that is not installed."""
    if kind == "parquet" and not find_spec("pyarrow"):
        fix = 'In a clone of Headrace, run: pip install ".[parquet]"'
        raise ConfigError(f"reading Parquet needs an extra. {fix}")
    if kind == "pdf" or kind == "docx":
        extraction.require(kind)


def read(
    raw: IO[bytes],
    name: str,
    options: Options,
    max_bytes: int,
    first: int = 1,
    is_open: bool = False,
) -> Iterator[Rows]:
    """The records from number `first` on, the same on every read. Raises SourceError."""
    (kind, packing), reached = layout(name, options.format), first
    try:
        if packing:
            raw, member = compression.unpack(raw, packing)
            kind = kind or layout(member, None).format
        if kind is None:
            raise unknown(name)
        feed = Feed(name, kind, raw, options, max_bytes, first, is_open)
        for rows in _READERS.get(kind, read_document)(feed):
            reached = rows.end = rows.end if rows.end > first else first
            yield rows
    except Damaged as damage:
        unit = "line" if kind in IN_LINES else "record"
        place = f" from {unit} {reached} on" if reached > 1 else ""
        raise SourceError(f"{name} cannot be read{place}: {damage}") from damage


def _read_parquet(feed: Feed) -> Iterator[Rows]:
    require("parquet")
    from headrace.connectors.file.reading import parquet

    return parquet.read(feed)


_READERS: dict[str, Callable[[Feed], Iterator[Rows]]] = {
    "jsonl": lines.read,
    "json": json_values.read,
    "csv": delimited.read,
    "tsv": delimited.read,
    "parquet": _read_parquet,
}
