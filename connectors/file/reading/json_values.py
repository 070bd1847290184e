"""One JSON value: an array of records or one record, at the top or at the path `records`.

The text is only cut at its commas, not parsed. So an element keeps its bytes, a bad one is a dead
letter on its own, and none can take more memory than the limit. A streaming parser gives none of
these.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np

from headrace.connectors.file.reading import lines
from headrace.connectors.file.reading.feed import Damaged, Feed, Rows
from headrace.core.errors import InvalidRecord

WHOLE_BYTES = 1024 * 1024
"""A file of less than this with a broken structure is one dead letter, and stops no job."""

_QUOTE, _BACKSLASH, _COMMA, _COLON, _ARRAY, _OBJECT, _CLOSE, _END = b'"\\,:[{}\0'
_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)
_NOT_ONE = "If it holds one object a line, name it .jsonl or give the format jsonl."


class _Tokens(NamedTuple):
    """Brackets, commas and colons, as columns."""

    texts: list[bytes]
    """What stands between each and the one before."""
    signs: list[int]
    depths: list[int]
    """Of what each belongs to."""


class _Broken(Damaged):
    def __init__(self, cause: str) -> None:
        super().__init__(f"it is not one JSON object or array: {cause}")


def read(feed: Feed) -> Iterator[Rows]:
    """Records are numbered from 1."""
    chunks, text = feed.chunks(), b""
    for chunk in chunks:
        if len(text := text + chunk) >= WHOLE_BYTES:
            yield from _records(chain([text], chunks), feed)
            return
    text = text.strip()
    try:
        if feed.options.records or not text.startswith(b"{"):
            yield from list(_records([text], feed))
        elif feed.first == 1:
            yield Rows(2, [1], [_whole_object(text)])
    except _Broken as broken:
        if feed.first == 1:
            yield Rows(2, [1], [text], {1: InvalidRecord(f"the file cannot be read: {broken}")})


def _whole_object(text: bytes) -> bytes:
    try:
        return msgspec.json.format(text, indent=-1)
    except (ValueError, RecursionError) as error:
        raise _Broken(
            f"{error}. {_NOT_ONE}" if "trailing char" in str(error) else str(error)
        ) from None


def _records(chunks: Iterable[bytes], feed: Feed) -> Iterator[Rows]:
    cutter, end = _Cutter(feed), 1
    for tokens in _tokens(chunks, cutter.depth, feed.max_bytes):
        values = cutter.take(tokens)
        start = max(end, feed.first)
        values, end = values[start - end :], end + len(values)
        if lines.have_breaks(values):
            values = list(map(_on_one_line, values))
        yield Rows(end, list(range(start, end)), values)


def _on_one_line(value: bytes) -> bytes:
    if b"\n" not in value and b"\r" not in value:
        return value
    try:
        return msgspec.json.format(value, indent=-1)
    except (ValueError, RecursionError):
        return value


class _Cutter:
    def __init__(self, feed: Feed) -> None:
        self._path = feed.options.records.split(".") if feed.options.records else []
        self.depth = len(self._path) + 1
        self._max_bytes = feed.max_bytes
        self._keys: list[str | None] = []
        self._top_keys: list[str] = []
        self._inside = 0
        """The opening bracket of the value at the path, while it is being read."""
        self._object = bytearray()
        self._has_begun = self._is_found = False

    def take(self, tokens: _Tokens) -> list[bytes]:
        if self._inside == _ARRAY and tokens.signs.count(_COMMA) == len(tokens.signs):
            return list(map(bytes.strip, tokens.texts))
        values = []
        for text, sign, depth in zip(*tokens, strict=True):
            if sign == _END:
                self._end(text, depth)
            elif self._inside == _ARRAY:
                if sign == _COLON:
                    raise _Broken("an element lacks a brace or a quote")
                if (text := text.strip()) or sign == _COMMA:
                    values.append(text)
                if sign != _COMMA:
                    self._inside = 0
            elif self._inside:
                self._object += text + bytes([sign])
                if len(self._object) > max(self._max_bytes, 2 * WHOLE_BYTES):
                    raise Damaged(
                        f"it holds one object, over the limit of {self._max_bytes:,} bytes "
                        "(max_record_size). Give the path to its list in `records`."
                    )
                if sign not in (_COMMA, _COLON):
                    values.append(bytes(self._object))
                    self._inside = 0
            else:
                self._look(text, sign, depth)
        return values

    def _look(self, text: bytes, sign: int, depth: int) -> None:
        if depth < 1 or (depth == 1 and sign in (_ARRAY, _OBJECT)):
            if self._has_begun or depth < 1 or text.strip():
                raise _Broken(f"there is text outside it. {_NOT_ONE}")
            self._has_begun = True
        if sign in (_ARRAY, _OBJECT):
            if depth == self.depth and self._keys[: depth - 1] == self._path:
                self._inside, self._is_found, self._object = sign, True, bytearray(b"{")
            self._keys[depth - 1 :] = [None]
        elif sign == _COLON:
            try:
                self._keys[depth - 1 :] = [key := msgspec.json.decode(text, type=str)]
            except ValueError:
                raise _Broken(f"{text.strip()[:40].decode(errors='replace')} is no key") from None
            if depth == 1 and len(self._top_keys) < 20:
                self._top_keys.append(key[:40])

    def _end(self, text: bytes, depth: int) -> None:
        if depth:
            raise _Broken("it is cut short, or a quote or bracket is not closed")
        if text.strip():
            raise _Broken("there is text outside any brackets")
        if self._has_begun and not self._is_found:
            raise Damaged(
                f"it has no array or object at {'.'.join(self._path)} (`records`). "
                f"Its keys are: {', '.join(self._top_keys) or 'none'}."
            )


def _tokens(chunks: Iterable[bytes], deepest: int, max_bytes: int) -> Iterator[_Tokens]:
    """Those outside strings and no deeper than `deepest`. The last has the sign `_END`."""
    limit = max(max_bytes, 2 * WHOLE_BYTES)
    depth, in_string, is_escaped = 0, False, False
    rest = bytearray()
    for chunk in filter(None, chunks):
        places, signs, is_escaped = _signs(chunk, is_escaped)
        quotes = signs == _QUOTE
        outside = (np.logical_xor.accumulate(quotes) == in_string) & ~quotes
        kept = np.flatnonzero(outside)  # Quicker than a mask, where it is used twice.
        places, signs = places[kept], signs[kept]
        steps = _STEPS.take(signs)
        depths = depth + np.cumsum(steps) + (steps < 0)
        depth += int(steps.sum())
        in_string ^= bool(np.count_nonzero(quotes) % 2)

        wanted = np.flatnonzero(depths <= deepest)
        stops = places[wanted].tolist()
        texts = [chunk[a + 1 : b] for a, b in zip([-1, *stops], [*stops, None], strict=True)]
        if len(rest) <= limit:
            rest += texts[0]
        if stops:
            texts[0], rest = bytes(rest), bytearray(texts[-1])
        yield _Tokens(texts[:-1], signs[wanted].tolist(), depths[wanted].tolist())
    yield _Tokens([bytes(rest)], [_END], [depth or in_string])


def _signs(chunk: bytes, is_escaped: bool) -> tuple[Any, Any, bool]:
    """Where unescaped quotes, brackets, commas and colons are, and which.

    `is_escaped` is said of the first byte, and returned for that of the next chunk.
    """
    text = np.frombuffer(chunk, np.uint8)
    folded = text | 0x20  # Square brackets become braces.
    found = (folded == _OBJECT) | (folded == _CLOSE)
    for sign in (_QUOTE, _COMMA, _COLON):
        found |= text == sign
    found[0] &= not is_escaped
    slashes = np.flatnonzero(text[is_escaped:] == _BACKSLASH) + is_escaped
    is_escaped = False
    if slashes.size:
        # In a run of backslashes, every other one escapes the next byte.
        run_starts = np.maximum.accumulate(slashes * (np.diff(slashes, prepend=-2) > 1))
        escaped = slashes[(slashes - run_starts) % 2 == 0] + 1
        is_escaped = bool(escaped[-1] == len(text))
        found[escaped[: len(escaped) - is_escaped]] = False
    places = np.flatnonzero(found)
    return places, text[places], is_escaped
