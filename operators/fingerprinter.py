"""Decodes and fingerprints batches, and deals their records out to the lanes."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from headrace.core import codec
from headrace.core.batch import Batch
from headrace.core.document import Document
from headrace.core.identity import SHARDS, Dedup, Identifier, Marks, shard_of
from headrace.core.signatures import Signer

Item = TypeVar("Item")

# Decoded documents take several times their bytes. This many stay in the processor's cache from
# decoding to encoding, which is a third faster than going over a whole batch at each stage.
_SLICE_BYTES = 600_000


@dataclass(slots=True)
class Marked:
    """A batch with its fingerprints."""

    batch: Batch
    marks: Marks
    docs: list[Document | None]
    """None where there is nothing to decode, or it is for the lane to do."""

    def shards(self) -> list[int]:
        default = shard_for(None, self.batch.split)
        return [shard_of(found) if found else default for found in self.marks.identities]

    def only(self, indexes: Sequence[int]) -> "Marked":
        def pick(column: list[Item]) -> list[Item]:
            return list(map(column.__getitem__, indexes))

        marks = self.marks
        blank = set(marks.no_content)
        return Marked(
            self.batch.select(pick),
            Marks(
                pick(marks.identities),
                marks.contents and pick(marks.contents),
                marks.owners and pick(marks.owners),
                [new for new, old in enumerate(indexes) if old in blank] if blank else [],
                marks.signatures and pick(marks.signatures),
            ),
            pick(self.docs),
        )


def shard_for(identity: bytes | None, split: str) -> int:
    """Records without a fingerprint stay together with the rest of their split."""
    return shard_of(identity) if identity else zlib.crc32(split.encode()) % SHARDS


def most_lanes(dedup: Dedup | None) -> int:
    """Near-duplicates have nothing in common to be dealt out by, so they must all meet in one."""
    return 1 if dedup and dedup.near else SHARDS


def shards_of_lane(lane: int, lanes: int) -> range:
    """A worker beyond the number of lanes has none."""
    return range(-(-lane * SHARDS // lanes), min(-(-(lane + 1) * SHARDS // lanes), SHARDS))


class Fingerprinter:
    def __init__(self, dedup: Dedup | None, max_record_bytes: int) -> None:
        self._identifier = dedup and Identifier(dedup)
        self._signer = Signer(dedup) if dedup and dedup.near else None
        self._most_lanes = most_lanes(dedup)
        self._max_bytes = max_record_bytes

    def mark(self, batch: Batch) -> Marked:
        decoded: list[Any]
        decoded, batch.decoded = batch.decoded, []
        if not decoded or batch.size() > self._max_bytes:
            decoded = codec.decode_all(batch.values, self._max_bytes)
        if batch.faults:
            pairs = zip(batch.offsets, decoded, strict=True)
            decoded = [None if offset in batch.faults else data for offset, data in pairs]
        without_data = [index for index, data in enumerate(decoded) if data is None]
        for index in without_data:
            decoded[index] = {}
        docs: list[Any] = batch.documents(decoded)  # type: ignore[arg-type]

        marks = Marks([None] * len(docs))
        if self._identifier:
            tombstones = [index for index in without_data if batch.values[index] is None]
            marks = self._identifier.mark(docs, tombstones)
        if self._signer:
            marks.signatures = self._signer.sign(docs, marks)
        for index in without_data:
            docs[index] = None
            if batch.values[index] is not None or batch.offsets[index] in batch.faults:
                marks.identities[index] = None
        if without_data and marks.no_content:
            marks.no_content = [index for index in marks.no_content if docs[index] is not None]
        return Marked(batch, marks, docs)

    def mark_slices(self, batch: Batch) -> Iterator[Marked]:
        return map(self.mark, batch.slices(_SLICE_BYTES))

    def deal(self, batch: Batch, workers: int) -> list[Marked]:
        """Each lane's part. An empty part still tells its lane how far the split has been read.

        Documents stay behind: decoding again is quicker than pickling, and duplicates need none.
        """
        marks = Marks([None] * len(batch.values))
        if self._identifier:
            marks = Marks.joined(part.marks for part in self.mark_slices(batch))
        batch.decoded = []
        marked = Marked(batch, marks, [None] * len(batch.values))
        if (lanes := min(workers, self._most_lanes)) == 1:
            return [marked]
        parts: list[list[int]] = [[] for _ in range(lanes)]
        for index, shard in enumerate(marked.shards()):
            parts[shard * lanes // SHARDS].append(index)
        return [marked.only(part) for part in parts]
