"""Key mode: which record is each key's latest, so that one taken again never undoes a later one.

Beside a key's own row, the index holds a second under `version_identities`. In place of a content
fingerprint it has two words: the latest record's split and offset, and its time in milliseconds.
"""

import struct
import time
from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np
from msgspec.structs import replace

from headrace.core import trail
from headrace.core.batch import Batch, Origin
from headrace.core.errors import InvalidRecord, Skip
from headrace.operators.deduplicator import Candidates, Deduplicator, derived, derived_words
from headrace.state.sorted_run import WORD, Rows

VERSION = struct.Struct("<QQ")

_OFFSET_BITS = 44
_OFFSETS = (1 << _OFFSET_BITS) - 1
_SALT = 0
_TOO_OLD = (
    "the record is older than what the job remembers of its key, which may have had a later one. "
    "If it is still the latest, send it to the source again."
)


class Superseded(Skip):
    """The record's key has had a later one."""


def version_identities(identities: Sequence[bytes | None]) -> list[bytes | None]:
    return derived(identities, _SALT)


class Versions:
    def __init__(self, dedup: Deduplicator, ttl: float | None) -> None:
        self._dedup, self._ttl = dedup, ttl

    def note(self, batch: Batch, own: Candidates) -> None:
        """Take new records of the source, whatever becomes of them."""
        versions = np.empty((len(batch.offsets), 2), WORD)
        if batch.origins:
            origins = map(batch.origins.__getitem__, batch.offsets)
            versions[:, 0] = [_place(origin.split, origin.offset) for origin in origins]
        else:
            versions[:, 0] = batch.offsets
            versions[:, 0] |= np.uint64(_place(batch.split, 0))
        versions[:, 1] = [stamp or batch.read_at for stamp in batch.timestamps]
        self._put(own.identities, versions, own.times)

    def sift(
        self, batch: Batch, own: Candidates, is_unsettled: Callable[[bytes | None], bool]
    ) -> Batch:
        """Take records that come again. Those that are out of date get a fault, and lose their
        identity. `is_unsettled` says whether the lane has a record with this claim."""
        rows = version_identities(own.identities)
        # Where a key has several scopes, its tombstone is the later record of them all.
        tombstones = version_identities(own.owners or [None] * len(rows))
        self._dedup.fetch([*rows, *tombstones])
        self._dedup.load(own)
        faults = {at: batch.faults[at] for at in batch.offsets if at in batch.faults}
        for index, (offset, row) in enumerate(zip(batch.offsets, rows, strict=True)):
            if row is None:
                continue
            origin, stamp = batch.origin(index), batch.timestamps[index]
            mine = _place(origin.split, origin.offset), stamp or origin.read_at
            known = [v for r in (row, tombstones[index]) if (v := self._dedup.content(r))]
            if any(_is_later(VERSION.unpack(version), mine, origin) for version in known):
                # The later ones may be mere copies, and then a replay is there to renew them.
                is_current = batch.replay and self._dedup.is_copy(own, index)
                if not is_current or is_unsettled(own.claim(index)):
                    faults[offset] = Superseded()
            elif not known and self._may_be_forgotten(own, index, origin, mine[1]):
                faults[offset] = Superseded() if batch.replay else InvalidRecord(_TOO_OLD)
            elif mine[1]:
                one = slice(index, index + 1)
                self._put(own.identities[one], np.array([mine], WORD), own.times[one])
            if offset in faults:
                own.identities[index] = None
        return replace(batch, faults=faults)

    def _put(self, keys: Sequence[bytes | None], versions: Rows, times: Sequence[int]) -> None:
        if not all(keys):
            versions, times = versions[list(map(bool, keys))], list(compress(times, keys))
        self._dedup.put(derived_words(filter(None, keys), _SALT), versions, times)

    def _may_be_forgotten(self, own: Candidates, index: int, origin: Origin, when: int) -> bool:
        """For a key without a version: whether it can have had a later record all the same."""
        if self._ttl and 0 < when < (time.time() - self._ttl) * 1000:
            return True
        # A ledger of 0.1.0 has no versions, and its letters no time of reading.
        has_other = self._dedup.content(own.identities[index]) and not self._dedup.is_copy(
            own, index
        )
        return bool(has_other and not origin.read_at)


def _place(split: str, offset: int) -> int:
    return (trail.split_number(split) << _OFFSET_BITS | offset) & (2**64 - 1)


def _is_later(other: tuple[int, ...], mine: tuple[int, int], origin: Origin) -> bool:
    """In doubt, yes. A line's number says little, since its file may have been replaced."""
    (their_place, their_time), (my_place, my_time) = other, mine
    if their_place == my_place:
        return their_time > my_time > 0
    is_same_split = their_place >> _OFFSET_BITS == my_place >> _OFFSET_BITS
    if is_same_split and (origin.partition is not None or their_time == my_time):
        return their_place & _OFFSETS > origin.offset or their_time > my_time
    return their_time >= my_time
