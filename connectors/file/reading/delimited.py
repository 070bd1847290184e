"""CSV and TSV. A record's number is that of the line on which it starts."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, pairwise, repeat, starmap
from operator import itemgetter
from typing import Any

import msgspec

from headrace.connectors.file.reading import cells, header, lines, objects
from headrace.connectors.file.reading.feed import Damaged, Feed, Rows
from headrace.core import codec
from headrace.core.errors import InvalidRecord

_HEAD_LINES = 200
_MOST_ABOVE_HEADER = 4 * 1024 * 1024
_RAN_OUT = "unexpected end of data"
_MISQUOTED: list[str] = []
"""Stands for a line that cannot be divided into cells."""


def read(feed: Feed) -> Iterator[Rows]:
    csv.field_size_limit(2**31 - 1)  # `_Parser` has the limit.
    blocks = lines.blocks(feed, lone_cr=True)
    head = _head(blocks, feed)
    if (table := header.find(head, feed)) is None:
        return
    parser = _Parser(table, feed)
    start, end = parser.line, 1
    for block in chain([head], blocks):
        yield parser.take(block[max(start - end, 0) :], is_last=False)
        end += len(block)
    if parser.unfinished and not feed.is_open:
        yield parser.take([], is_last=True)


def _head(blocks: Iterator[list[bytes]], feed: Feed) -> list[bytes]:
    """Enough lines to find the header in."""
    head: list[bytes] = []
    size, has_text, header_line = 0, False, feed.options.header_line or 0
    for block in blocks:
        head += block
        size += sum(map(len, block))
        has_text = has_text or any(line.strip(b",;\t\r\n ") for line in block)
        is_full = size > feed.max_bytes + _MOST_ABOVE_HEADER
        if has_text and len(head) >= header_line:
            if is_full or len(head) > header_line + _HEAD_LINES:
                break
        elif size > _MOST_ABOVE_HEADER:
            raise Damaged(f"it has no header within the limit of {_MOST_ABOVE_HEADER:,} bytes")
    return head


class _Parser:
    def __init__(self, table: header.Table, feed: Feed) -> None:
        self.line = max(table.first_line, feed.first)
        self.unfinished: list[bytes] = []
        """The lines from `line` on, of a row whose quote is still open."""
        self._table, self._max_bytes, self._options = table, feed.max_bytes, feed.options
        self._converters = [
            (table.names.index(name), cells.converter(kind, feed.options.decimal))
            for name, kind in feed.options.types.items()
            if kind != "text"
        ]

    def take(self, block: list[bytes], is_last: bool) -> Rows:
        block, number = self.unfinished + block, self.line
        found, starts = self._parse(block, is_last)
        self.unfinished, self.line = block[starts[-1] :], number + starts[-1]
        if self._are_plain(found):
            made = list(starmap(objects.maker(*self._table.names), found))
            offsets = [number + start for start in starts[:-1]]
            with suppress(UnicodeEncodeError):
                values = list(map(codec.encode, made))
                return Rows(self.line, offsets, values, {}, msgspec.to_builtins(made))

        rows = Rows(self.line)
        for row, (start, stop) in zip(found, pairwise(starts), strict=True):
            try:
                if (value := self._value(row)) is None:
                    continue
            except InvalidRecord as error:
                value, why = b"".join(block[start:stop]).rstrip(b"\r\n"), str(error)
                if len(value) > self._max_bytes:
                    why = f"the row is over the limit of {self._max_bytes:,} bytes"
                    why += " (max_record_size)"
                elif stop > start + 1:
                    why += f". Its quotes take in the lines up to {number + stop - 1}."
                rows.faults[number + start] = InvalidRecord(why)
            rows.offsets.append(number + start)
            rows.values.append(value)
        return rows

    def _parse(self, block: list[bytes], is_last: bool) -> tuple[list[list[str]], list[int]]:
        """The rows, and the index of the line on which each starts and on which the next will."""
        texts = list(map(bytes.decode, block, repeat("utf-8"), repeat("surrogateescape")))
        table, found, starts = self._table, [], [0]
        # Before `hopeless`, a quote that is open at the end of a line is known not to close well.
        hopeless = 0
        while (base := starts[-1]) < len(block):
            is_alone = base < hopeless
            ahead = map(texts.__getitem__, range(base, base + 1 if is_alone else len(block)))
            reader = header.parse(ahead, table.delimiter, self._options.quoted, table.is_spaced)
            try:
                for row in reader:
                    found.append(row)
                    starts.append(base + reader.line_num)
            except csv.Error as error:
                may_close = str(error) == _RAN_OUT and not (is_last or is_alone)
                if may_close and sum(map(len, block[starts[-1] :])) <= self._max_bytes:
                    break
                # Only this line is lost to a stray quote. The next is read as a row of its own.
                found.append(_MISQUOTED)
                starts.append(starts[-1] + 1)
                hopeless = max(hopeless, base + reader.line_num - 1)
        return found, starts

    def _are_plain(self, rows: list[list[str]]) -> bool:
        """Whether `_value` would take each just as it is."""
        return (
            not self._converters
            and set(map(len, rows)) == {len(self._table.names)}
            and (all(map(str.strip, map(itemgetter(0), rows))) or all(map(_has_text, rows)))
            and self._table.header not in rows
        )

    def _value(self, row: list[Any]) -> bytes | None:
        """None for an empty row. Raises InvalidRecord."""
        names = self._table.names
        if row is _MISQUOTED:
            raise InvalidRecord(
                "a quote in this row is not closed, or has text after it. "
                "If the file does not quote its cells, set `quoted: false`."
            )
        if not _has_text(row):
            return None
        if row == self._table.header and len(names) > 1:
            raise InvalidRecord("the row repeats the header")
        if len(row) != len(names):
            if len(row) < len(names) or any(row[len(names) :]):
                raise InvalidRecord(
                    f"the row has {len(row)} cell(s) for {len(names)} column(s), "
                    f"with the delimiter {self._table.delimiter!r}"
                )
            del row[len(names) :]
        for at, convert in self._converters:
            try:
                row[at] = convert(cell) if (cell := row[at].strip()) else None
            except ValueError as error:
                raise InvalidRecord(f"{names[at]} should be {error}, not {cell[:80]!r}") from None
        try:
            return codec.encode(dict(zip(names, row, strict=True)))
        except UnicodeEncodeError:
            raise InvalidRecord(
                f"the row is not {self._options.encoding} text. Save the file as CSV UTF-8, or set "
                "`encoding`: Excel's plain CSV is often cp1252."
            ) from None


def _has_text(row: list[str]) -> bool:
    return any(map(str.strip, row))
