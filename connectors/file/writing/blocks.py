"""Documents on their way to a file travel in blocks of whole JSON Lines."""

from bisect import bisect_left
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from itertools import accumulate
from operator import itemgetter
from pathlib import Path
from typing import Any

from headrace.connectors.file.reading import lines
from headrace.core import codec
from headrace.core.batch import Output

BLOCK_BYTES = 512 * 1024
"""For decoding: this many documents stay in the processor's cache."""
WRITE_BYTES = 8 * 1024 * 1024
"""For writing as they are: after each system call, the committing thread queues for the GIL."""


def from_outputs(outputs: Iterable[Output], block_bytes: float) -> Iterator[bytes]:
    return (b"\n".join([*group, b""]) for group in groups(outputs, block_bytes))


def groups(outputs: Iterable[Output], group_bytes: float) -> Iterator[list[bytes]]:
    """The documents, each fit to be a line."""
    values = list(filter(None, map(itemgetter(0), outputs)))
    if lines.have_breaks(values) or BOM_UTF8[0] in map(itemgetter(0), values):
        values = list(map(_as_line, values))
    reached, start = list(accumulate(map(len, values), initial=0)), 0
    while start < len(values):
        stop = bisect_left(reached, reached[start] + group_bytes)
        yield values[start:stop]
        start = stop


def from_files(files: Iterable[Path]) -> Iterator[bytes]:
    for path in files:
        with path.open("rb") as file:
            while block := file.read(BLOCK_BYTES):
                yield block + file.readline()


def documents(block: bytes) -> list[dict[str, Any]]:
    return list(map(codec.parse, block[:-1].split(b"\n")))


def _as_line(value: bytes) -> bytes:
    """In valid JSON a line break can only be white space."""
    return value.replace(b"\n", b" ").replace(b"\r", b" ").removeprefix(BOM_UTF8)
