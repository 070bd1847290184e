"""Lines, and JSON Lines."""

from collections.abc import Iterator
from io import BytesIO
from itertools import repeat
from operator import contains

import numpy as np

from headrace.connectors.file.reading.feed import Feed, Rows

_SHORT = 500
"""To copy a record of fewer bytes is quicker than to call anything on it."""


def blocks(feed: Feed, lone_cr: bool = False) -> Iterator[list[bytes]]:
    """Lines with their endings. Of one over the limit, only enough is kept to show that."""
    rest: list[bytes] = []
    held = 0
    for chunk in feed.chunks():
        # A CR at the end of a chunk is held, since an LF may follow.
        if b"\n" in chunk or (lone_cr and (b"\r" in chunk or (rest and rest[-1][-1:] == b"\r"))):
            text = b"".join([*rest, chunk])
            lines = BytesIO(text).readlines()  # Several times as fast as `splitlines`.
            if lone_cr and b"\r" in text and _has_lone_cr(text, lines):
                lines = text.splitlines(True)
            rest = [] if text.endswith(b"\n") else [lines.pop()]
            held = sum(map(len, rest))
            yield lines
            continue
        if chunk and held <= feed.max_bytes + 2:
            rest.append(chunk)
            held += len(chunk)
        yield []
    if rest and not feed.is_open:
        yield [b"".join(rest)]


def _has_lone_cr(text: bytes, lines: list[bytes]) -> bool:
    crs = np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\r"))
    return bool(crs > sum(map(bytes.endswith, lines, repeat(b"\r\n"))))


def have_breaks(values: list[bytes]) -> bool:
    if values and len(values[0]) < _SHORT:
        values = [b"".join(values)]
    # To look for a number is several times as fast as for a byte string.
    return any(any(map(contains, values, repeat(byte))) for byte in b"\n\r")


def read(feed: Feed) -> Iterator[Rows]:
    """A record's number is its line's. Blank lines are no records."""
    end = 1
    for lines in blocks(feed):
        start = max(end, feed.first)
        lines, end = lines[start - end :], end + len(lines)
        offsets = list(range(start, end))
        if any(map(bytes.isspace, lines)):
            offsets = [offset for offset in offsets if not lines[offset - start].isspace()]
            lines = [lines[offset - start] for offset in offsets]
        yield Rows(end, offsets, list(map(bytes.rstrip, lines, repeat(b"\r\n"))))
