"""Decides which records are copies of delivered ones."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import repeat
from math import inf
from operator import itemgetter

import numpy as np

from headrace.core.identity import SIZE, Dedup, Marks
from headrace.state.sorted_run import WORD, Rows, newest

# Kafka's own default bound on how far ahead a timestamp may be.
_WILD_MS = 60 * 60 * 1000

_Delivery = tuple[bytes, int]
"""The content (in key mode) and the time (with a TTL) of what was delivered."""
BARE: _Delivery = b"", 0


def row_width(dedup: Dedup | None) -> int:
    return 2 + 2 * bool(dedup and dedup.key) + bool(dedup and dedup.ttl)


@dataclass(slots=True)
class Candidates:
    """The columns of a batch that verdicts depend on."""

    identities: list[bytes | None]
    contents: Sequence[bytes]
    owners: list[bytes | None] | None
    times: Sequence[int]
    signatures: list[bytes] | None = None
    loaded_at: int = -1
    alike: dict[int, list[tuple[float, bytes]]] = field(init=False, repr=False, compare=False)
    """The matcher's: for some records, the stored rows that they are near to."""
    alike_at: int = -1

    def claim(self, index: int) -> bytes | None:
        """Records with one claim must be settled in order."""
        identity = self.identities[index]
        return (self.owners[index] or identity) if identity and self.owners else identity

    def claims(self) -> list[bytes | None]:
        return list(map(self.claim, range(len(self.times)))) if self.owners else self.identities

    def signature(self, index: int) -> bytes:
        return self.signatures[index] if self.signatures else b""

    def single(self, index: int) -> "Candidates":
        one = slice(index, index + 1)
        owners = self.owners and self.owners[one]
        signed = self.signatures and self.signatures[one]
        return Candidates(self.identities[one], self.contents[one], owners, self.times[one], signed)


class Deduplicator:
    """`load` a batch; then for each record in order ask `is_copy`, and `remember` if delivered."""

    def __init__(self, dedup: Dedup | None, find: Callable[[Rows], Rows]) -> None:
        self._find = find
        self._takes = 0
        self.width = row_width(dedup)
        self.by_key = bool(dedup and dedup.key)
        self._ttl_ms = dedup.ttl * 1000 if dedup and dedup.ttl else inf
        self.is_bare = self.width == 2
        """A row is only a fingerprint, so to be known is to be a copy."""
        self.recent: dict[bytes | None, _Delivery] = {}
        """Remembered since the last `take`."""
        self.stored: dict[bytes | None, _Delivery] = {}
        """Fetched from the index since then."""
        self._put: list[Rows] = []

    def candidates(self, marks: Marks, timestamps: Sequence[int | None]) -> Candidates:
        times = [0] * len(timestamps)
        if self._ttl_ms != inf:
            now = int(time.time() * 1000)
            times = [t if t and 0 < t <= now + _WILD_MS else now for t in timestamps]
        contents = marks.contents or [b""] * len(times)
        return Candidates(marks.identities, contents, marks.owners, times, marks.signatures)

    def load(self, batch: Candidates) -> None:
        """Fetch what the index has on a batch, unless that has been done since `take`."""
        if batch.loaded_at == self._takes:
            return
        batch.loaded_at = self._takes
        self.fetch([*batch.identities, *batch.owners] if batch.owners else batch.identities)

    def fetch(self, identities: Iterable[bytes | None]) -> None:
        if wanted := b"".join(filter(None, identities)):
            rows = self._find(np.frombuffer(wanted, WORD).reshape(-1, 2))
            self.stored.update(self._deliveries(rows))

    def is_copy(self, batch: Candidates, index: int) -> bool:
        identity = batch.identities[index]
        if self.is_bare:
            return identity in self.stored or identity in self.recent
        last = self.recent.get(identity) or self.stored.get(identity)
        if last is None or batch.times[index] - last[1] >= self._ttl_ms:
            return False
        return last[0] == (self._salted(batch, index) if batch.owners else batch.contents[index])

    def remember(self, batch: Candidates, index: int) -> None:
        if not (identity := batch.identities[index]):
            return
        if self.is_bare:
            self.recent[identity] = BARE
        else:
            content = self._salted(batch, index) if batch.owners else batch.contents[index]
            self.recent[identity] = content, batch.times[index]

    def content(self, identity: bytes | None) -> bytes | None:
        """In key mode, what is kept under an identity that has been fetched."""
        for rows in self._put:
            self.recent.update(self._deliveries(rows))
        self._put = []
        last = self.recent.get(identity) or self.stored.get(identity)
        return last[0] if last else None

    def put(self, identities: Rows, contents: Rows, times: Sequence[int]) -> None:
        """In key mode, keep rows that only `content` is asked about."""
        self._put.append(self._rows(identities, contents, times))

    def take(self) -> Rows:
        """What has been remembered since last time. It must be in the index by the next `load`."""
        self._takes += 1
        recent, put, self.recent, self.stored, self._put = self.recent, self._put, {}, {}, []
        contents = as_words(map(itemgetter(0), recent.values() if self.by_key else ()))
        times = [*map(itemgetter(1), recent.values())] if self._ttl_ms != inf else ()
        rows = self._rows(as_words(recent), contents, times)  # type: ignore[arg-type]
        return newest([rows, *put]) if put else rows

    def _rows(self, identities: Rows, contents: Rows, times: Sequence[int]) -> Rows:
        rows = np.empty((len(identities), self.width), WORD)
        rows[:, :2] = identities
        if self.by_key:
            rows[:, 2:4] = contents
        if self._ttl_ms != inf:
            rows[:, -1] = times
        return rows

    def _deliveries(self, rows: Rows) -> Iterable[tuple[bytes, _Delivery]]:
        if self.is_bare:
            return zip(as_bytes(rows), repeat(BARE))
        contents: Iterable[bytes] = as_bytes(rows[:, 2:4]) if self.by_key else repeat(b"")
        times: Iterable[int] = rows[:, -1].tolist() if self._ttl_ms != inf else repeat(0)
        return zip(as_bytes(rows[:, :2]), zip(contents, times, strict=False), strict=False)

    def _salted(self, batch: Candidates, index: int) -> bytes:
        """The content mixed with the key's last tombstone, which thus outdates every scope."""
        assert batch.owners
        owner, content = batch.owners[index], batch.contents[index]
        if (tombstone := self.recent.get(owner) or self.stored.get(owner)) is None:
            return content
        return (int.from_bytes(content) ^ int.from_bytes(tombstone[0])).to_bytes(SIZE)


def derived(identities: Sequence[bytes | None], salt: int) -> list[bytes | None]:
    """Other identities, in the same shards, for rows that stand beside the records' own."""
    masked = as_bytes(derived_words([identity or bytes(SIZE) for identity in identities], salt))
    return [identity and other for identity, other in zip(identities, masked, strict=True)]


def derived_words(identities: Iterable[bytes], salt: int) -> Rows:
    mask = np.frombuffer(sha256(b"%d" % salt).digest()[:SIZE], WORD) >> np.uint64(8)
    return as_words(identities) ^ mask


def as_bytes(pairs: Rows) -> list[bytes]:
    fingerprints: list[bytes] = np.ascontiguousarray(pairs).view(f"V{SIZE}").ravel().tolist()
    return fingerprints


def as_words(fingerprints: Iterable[bytes]) -> Rows:
    return np.frombuffer(b"".join(fingerprints), WORD).reshape(-1, 2)
