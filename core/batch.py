"""Records in bulk: what sources read and what destinations write."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from operator import attrgetter, itemgetter
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from headrace.core.document import Document, Header

_RECORD_OVERHEAD = 200


class Origin(Struct, frozen=True):
    """Where a record was first read, and what it has been through."""

    split: str
    topic: str
    partition: int | None
    offset: int
    read_at: int = 0
    """The `read_at` of its first batch; 0 if that is not known, as in a replay."""
    attempts: int = 0
    redrives: int = 0
    """For a redrive, this one included."""


class Batch(Struct, kw_only=True):
    """Consecutive records of one split, as columns of equal length. It may hold none."""

    split: str
    """The ledger's name for the Kafka partition or file."""
    topic: str
    partition: int | None = None
    end: int
    """The position at which the next batch of this split starts."""
    mark: int
    """The same in the source's own measure of size, such as bytes of a file; 0 if not known."""
    bookmark: str = ""
    """Whatever else the source needs to resume at `end`. It comes back in a Position."""
    offsets: list[int] = []
    values: list[bytes | None] = []
    """JSON, whatever the source's format. None is a tombstone."""
    keys: list[bytes | None] = []
    headers: list[list[Header] | None] = []
    timestamps: list[int | None] = []
    originals: list[bytes | None] = []
    """Where a decoder has made the values, the bytes as they came. Dead letters keep these."""
    decoded: list[dict[str, Any]] = []
    """From a reader that has them anyway, just what decoding the values would give. Used once."""

    faults: dict[int, Exception] = {}
    """By offset, records that the source has judged: InvalidRecord makes a dead letter of the
    value, whatever it holds, and Skip counts the record as filtered."""
    origins: dict[int, Origin] = {}
    """By offset, where the records have places other than the batch's: for all of them or none."""
    replay: int = 0
    """The number of the replay, which looks past earlier deliveries."""
    read_at: int = 0
    """Milliseconds since 1970, rising from batch to batch. The intake sets it."""

    @property
    def comes_again(self) -> bool:
        """Whether it is of a redrive or a replay."""
        return bool(self.replay or (self.origins and next(iter(self.origins.values())).redrives))

    def size(self) -> int:
        return sum(map(len, filter(None, self.values)))

    def select(self, pick: Callable[[list[Any]], list[Any]]) -> "Batch":
        """With `pick` applied to each column."""
        return replace(
            self,
            offsets=pick(self.offsets),
            values=pick(self.values),
            keys=pick(self.keys),
            headers=pick(self.headers),
            timestamps=pick(self.timestamps),
            originals=self.originals and pick(self.originals),
            decoded=self.decoded and pick(self.decoded),
        )

    def slices(self, size: int) -> Iterator["Batch"]:
        """The same records in batches of about `size` bytes."""
        count = len(self.values)
        step = max(size * count // (self.size() + _RECORD_OVERHEAD * count + 1), 1)
        for start in range(0, max(count, 1), step):
            part = self.select(itemgetter(slice(start, start + step)))
            if start + step < count:
                part.end_before(self.offsets[start + step])
            yield part

    def end_before(self, offset: int) -> None:
        """For a part of a batch that is not the last."""
        self.end, self.mark, self.bookmark = offset, 0, ""

    def origin(self, index: int, attempts: int = 0) -> Origin:
        """`attempts` are added to those of earlier runs."""
        offset = self.offsets[index]
        if (origin := self.origins.get(offset)) is None:
            return Origin(self.split, self.topic, self.partition, offset, self.read_at, attempts)
        read_at = origin.read_at if self.comes_again else self.read_at
        return replace(origin, read_at=read_at, attempts=origin.attempts + attempts)

    def document(self, index: int, data: dict[str, Any]) -> Document:
        place = self.topic, self.partition, self.offsets[index]
        if self.origins:
            origin = self.origin(index)
            place = origin.topic, origin.partition, origin.offset
        headers = list(self.headers[index] or ())
        return Document(data, self.keys[index], headers, self.timestamps[index], *place)

    def documents(self, decoded: list[dict[str, Any]]) -> list[Document]:
        """`document` for every record, without a call of ours for each."""
        headers = [[*given] if given else [] for given in self.headers]
        place: Iterable[Iterable[Any]] = repeat(self.topic), repeat(self.partition), self.offsets
        if self.origins:
            origins = list(map(self.origins.__getitem__, self.offsets))
            place = [map(attrgetter(name), origins) for name in ("topic", "partition", "offset")]
        return list(map(Document, decoded, self.keys, headers, self.timestamps, *place))


Output = tuple[bytes | None, bytes | None, Sequence[Header] | None, int | None, str, int]
"""Value, key, headers and timestamp to write; then the split and offset that they came from."""
