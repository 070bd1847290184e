"""The shapes, and what is reported of each."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

_LATIN = " ".join(random.Random(1).choices(["weir", "race", "wheel", "sluice"], k=1_000_000))
_FLOATS = [random.Random(n).random() for n in range(384)]


@dataclass(frozen=True)
class Shape:
    name: str
    count: int
    make: Callable[[int], dict[str, Any]]
    only: str | None = None
    """The one interface that it makes sense for."""
    by_key: bool = False
    ttl: int | None = None
    """In seconds. Records in a topic are a tenth of a second apart."""
    files: int = 1
    partitions: int = 4
    key: Callable[[int], bytes] = b"%d".__mod__
    headers: int = 0

    def value(self, number: int) -> bytes:
        return msgspec.json.encode(self.make(number))

    @property
    def dedup(self) -> dict[str, Any]:
        return {"key": "id" if self.by_key else None, "ttl": self.ttl}


class Timed(NamedTuple):
    rate: float
    digest: object
    """Of the output, which must be the same for Headrace and the loop."""
    peak_bytes: int | None = None


def _text(size: int, copies: int = 1) -> Callable[[int], dict[str, Any]]:
    return lambda n: {"id": n // copies, "text": _LATIN[:size]}


def _nested(n: int) -> dict[str, Any]:
    doc: dict[str, Any] = {"id": n}
    for level in range(50):
        doc = {"level": level, "inner": [doc]}
    return doc


def _revised(keys: int) -> Callable[[int], dict[str, Any]]:
    """Every second record of a key is a change."""
    return lambda n: {"id": n % keys, "revision": n // keys // 2, "text": _LATIN[:1000]}


_KB = _text(1000)

SHAPES = [
    Shape("100 B", 1_000_000, _text(80)),
    Shape("100 B, ten times as many", 10_000_000, _text(80), only="files"),
    Shape("100 KB", 6_000, _text(100_000)),
    Shape("5 MB", 120, _text(5_000_000)),
    Shape("100 levels deep", 80_000, _nested),
    Shape("384 floats", 20_000, lambda n: {"id": n, "vector": _FLOATS}),
    Shape("1 KB, Japanese", 300_000, lambda n: {"id": n, "text": "水車と水路" * 67}),
    Shape("1 KB, no duplicates", 400_000, _KB),
    Shape("1 KB, 99% duplicates", 600_000, _text(1000, copies=100)),
    Shape("1 KB, half failing", 250_000, lambda n: {**_KB(n), "bad": n % 2}),
    Shape("1 KB, key mode", 400_000, _revised(100_000), by_key=True),
    Shape("1 KB, one hot key", 400_000, _revised(1), by_key=True, key=lambda n: b"0"),
    Shape(
        "1 KB, TTL expiring",
        400_000,
        lambda n: _KB(n // 2 % 25_000),
        only="topics",
        ttl=3600,
        partitions=1,
    ),
    Shape("1 KB, four headers", 250_000, _KB, only="topics", headers=4),
    Shape("1 KB, 1 partition", 300_000, _KB, only="topics", partitions=1),
    Shape("1 KB, 64 partitions", 300_000, _KB, only="topics", partitions=64),
    Shape("1 KB, 100,000 files", 100_000, _KB, only="files", files=100_000),
]
