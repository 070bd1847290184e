"""Finds the matches that cannot take long, and so need no time limit.

Starting the clock costs more than matching an id or a date. A pattern without groups or
alternatives can backtrack only through its repeats, so its worst case on a text of a given length
is known. On ASCII text it also means the same to the standard library's quicker engine.
"""

import math
import re
from typing import NamedTuple

_MAX_STEPS = 5_000_000
_LENGTHS = (1024, 512, 256, 128, 64, 32, 16)

_FLAGS = re.compile(r"(?:\(\?([ims]*)[au]\))?")
_ESCAPE = r"\\[dDwWsS]|\\[^a-zA-Z0-9]"
_PIECE = re.compile(
    rf"[$^]|\\[bAZ]|(?:{_ESCAPE}|\[\^?+(?:[^\[\]\\]|{_ESCAPE})+\]|[^\\()|\[\]{{}}*+?])"
    r"(?:(?P<sign>[*+?])|\{(?P<least>\d+)(?:,(?P<most>\d*))?\})?"
)
# The standard library warns that these may become operators on sets.
_RESERVED = re.compile(r"--|&&|~~|\|\|")


class Shortcut(NamedTuple):
    pattern: re.Pattern[str]
    longest: int
    """`pattern` is only for ASCII text of up to this length."""


def shortcut(source: str) -> Shortcut | None:
    """`source` is in the notation of `patterns.Pattern`."""
    flags = _FLAGS.match(source)
    assert flags
    body = source[flags.end() :]
    pieces = list(_PIECE.finditer(body))
    if "".join(piece[0] for piece in pieces) != body or not body.isascii():
        return None
    if _RESERVED.search(body):
        return None
    for length in _LENGTHS:
        paths = length * math.prod(_ways(piece, length) for piece in pieces)
        if paths * (length + len(pieces)) <= _MAX_STEPS:
            try:
                return Shortcut(re.compile(f"(?a{flags[1] or ''}){body}"), length)
            except (re.error, OverflowError):
                return None
    return None


def _ways(piece: re.Match[str], length: int) -> int:
    """How many different lengths one piece can match."""
    if piece["sign"] == "?":
        return 2
    if piece["sign"] or piece["most"] == "":
        return length + 1
    return min(int(piece["most"]) - int(piece["least"]), length) + 1 if piece["most"] else 1
