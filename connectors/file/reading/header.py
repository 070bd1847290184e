"""Finds a table's delimiter and header in its first lines."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import TYPE_CHECKING, NamedTuple

from headrace.connectors.file.reading.feed import Damaged, Feed
from headrace.core.settings import suggest

if TYPE_CHECKING:
    from _csv import Reader

log = logging.getLogger(__name__)

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 30
_MOST_TITLES = 10
_SEP_LINE = re.compile(rb'"?sep=([^"\r\n])"?[\r\n]*', re.IGNORECASE)
_HAS_DELIMITER = re.compile(rb"[^\r\n]*[,;|]")
_SPACED_QUOTES = re.compile(r'^ +"(.*)"$')
_NO_NAME = re.compile(r"[-+]?[\d.,]+")


class _Row(NamedTuple):
    line: int
    next_line: int
    cells: list[str]


@dataclass
class Table:
    delimiter: str
    names: list[str]
    header: list[str] | None
    """The cells as they stand in the file."""
    first_line: int
    """Of the rows."""

    @property
    def is_spaced(self) -> bool:
        """Whether the header shows that a space after the delimiter is part of it."""
        later = (self.header or [])[1:]
        return bool(later) and all(cell.startswith(" ") for cell in later)


@dataclass
class _Guess:
    delimiter: str
    titles: list[_Row]
    rows: list[_Row]
    """The header first."""

    @property
    def score(self) -> tuple[int, int]:
        """How many rows are as wide as the first, if the delimiter divides it at all."""
        width = len(self.rows[0].cells)
        fitting = sum(len(row.cells) == width for row in self.rows)
        return (fitting if width > 1 else 0), -len(self.titles)


def parse(
    lines: Iterable[str], delimiter: str, quoted: bool, spaced: bool = False, strict: bool = True
) -> "Reader":
    quote = '"' if quoted else None
    return csv.reader(
        lines, delimiter=delimiter, quotechar=quote, skipinitialspace=spaced, strict=strict
    )


def find(head: list[bytes], feed: Feed) -> Table | None:
    """None if the lines hold no header. Raises Damaged where the file is ambiguous."""
    options = feed.options
    declared = _SEP_LINE.fullmatch(head[0]) if head else None
    start = options.header_line or (2 if declared else 1)
    given = options.delimiter or (declared[1].decode("latin-1") if declared else "")
    filled = (line for line in islice(head, start - 1, None) if not line.isspace())
    text = b"".join(islice(filled, 2 * _MOST_TITLES))
    # A .tsv file may have another delimiter, but one column may also have commas in it.
    if not given and feed.format == "tsv" and (b"\t" in text or not _HAS_DELIMITER.match(text)):
        given = "\t"
    delimiters = given or [each for each in _DELIMITERS if each.encode() in text] or ","
    guesses = [guess for each in delimiters if (guess := _guess(head, start, each, feed))]
    if not guesses:
        if options.header_line and head and not feed.is_open:
            raise Damaged(f"it has no header at line {start} (`header_line`)")
        return None

    best, *others = sorted(guesses, key=lambda guess: guess.score, reverse=True)
    if not best.score[0]:
        best = _guess(head, start, given or ",", feed) or best
    elif others and others[0].score == best.score:
        both = f"{best.delimiter!r} or {others[0].delimiter!r}"
        raise Damaged(f"its delimiter could be {both}. Set `delimiter`.")
    top = best.rows[0]
    if feed.is_open and not (options.columns or options.header_line) and _has_only_titles(best):
        return None  # The header may be yet to come.
    if best.titles and feed.first == 1:
        log.info("%s: the header is on line %d, below a title", feed.name, top.line)
    if not (options.columns or options.header_line):
        _refuse_caption(best)
    if options.columns and not options.header_line:
        table = Table(best.delimiter, options.columns, None, start)
    else:
        table = Table(best.delimiter, options.columns or _names(best), top.cells, top.next_line)
    _check(table.names, feed)
    return table


def _guess(head: list[bytes], start: int, delimiter: str, feed: Feed) -> _Guess | None:
    options = feed.options
    if not (rows := list(islice(_rows(head, start, delimiter, options.quoted), _SAMPLE_ROWS))):
        return None
    titles = list(takewhile(_is_title_like, rows))
    if 0 < len(titles) < min(len(rows), _MOST_TITLES + 1):
        below = _Guess(delimiter, titles, rows[len(titles) :])
        if not (options.header_line or options.columns) and _is_titled(below):
            return below
    return _Guess(delimiter, [], rows)


def _is_title_like(row: _Row) -> bool:
    return not "".join(row.cells[1:]).strip()


def _has_only_titles(guess: _Guess) -> bool:
    """A spreadsheet fills them up with delimiters."""
    rows = guess.rows
    return len(rows) <= _MOST_TITLES and len(rows[0].cells) > 1 and all(map(_is_title_like, rows))


def _is_titled(guess: _Guess) -> bool:
    """Rather than one column, in some of whose cells the delimiter occurs."""
    title, header = guess.titles[-1], guess.rows[0]
    if any(_NO_NAME.fullmatch(cell.strip()) for cell in header.cells[:2]):
        return False
    if len(title.cells) > 1 or title.next_line < header.line:
        return True
    is_prose = len(header.cells) == 2 and header.cells[1].startswith(" ")
    return not is_prose and guess.score[0] >= max(2, len(guess.rows) / 2)


def _rows(head: list[bytes], start: int, delimiter: str, quoted: bool) -> Iterator[_Row]:
    lines = (line.decode(errors="surrogateescape") for line in islice(head, start - 1, None))
    reader, line = parse(lines, delimiter, quoted, strict=False), start
    with suppress(csv.Error):
        for cells in reader:
            if "".join(cells).strip():
                yield _Row(line, start + reader.line_num, cells)
            line = start + reader.line_num


def _refuse_caption(guess: _Guess) -> None:
    """Such as a title with a date at its far end, above a row that is all names."""
    top, below = guess.rows[0], guess.rows[1:2]
    filled = [cell for cell in top.cells if cell.strip()]
    if below and top.cells[0].strip() and len(top.cells) >= max(2 * len(filled), 4):
        names = {cell.strip() for cell in below[0].cells} - {""}
        if len(names) == len(top.cells) and not any(map(_NO_NAME.fullmatch, names)):
            both = f"line {top.line} or line {below[0].line}"
            raise Damaged(f"its header could be {both}. Set `header_line`.")


def _names(guess: _Guess) -> list[str]:
    header, *rows = guess.rows
    # A quote after a space has not been taken for one.
    names = [_SPACED_QUOTES.sub(r"\1", cell).strip() for cell in header.cells]
    while not names[-1]:
        names.pop()
    wider = [row for row in rows if "".join(row.cells[len(names) :]).strip()]
    wider = [row for row in wider if not any(cell.startswith(' "') for cell in row.cells)]
    if len(wider) >= max(3, len(rows) * 0.8):
        raise Damaged(
            f"line {header.line} names {len(names)} column(s), but line {wider[0].line} and most "
            "others have more cells. Set `header_line`, `delimiter` or `columns`."
        )
    text = "".join(names)
    if "\0" in text or re.search("[\udc80-\udcff]", text):
        fix = "Set `encoding`, such as cp1252 or utf-16-le, or save it as CSV UTF-8."
        raise Damaged(f"its header, on line {header.line}, is not in the expected encoding. {fix}")
    if header.next_line > header.line + 1 and any(guess.delimiter in n for n in names if "\n" in n):
        raise Damaged(f"its header, on line {header.line}, has a quote that is not closed")
    return [name or f"column_{number}" for number, name in enumerate(names, 1)]


def _check(names: list[str], feed: Feed) -> None:
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        fix = "Name them with `columns`, and give `header_line` if there is a header."
        raise Damaged(f"two columns are named {twice!r}. {fix}")
    for name in feed.options.types:
        if name not in names:
            raise Damaged(f"`types` names {name!r}, which is no column. {suggest(name, names)}")
