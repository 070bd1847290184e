"""The ledger of a job that touches Kafka: a compacted topic, written in the job's transactions."""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from math import inf

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition
from confluent_kafka.admin import OffsetSpec

from headrace.core.errors import ClusterDown, StateError
from headrace.state.kafka.cluster import TIMEOUT, Cluster
from headrace.state.kafka.transactions import ANY_PARTITION, Parcel, Transactions
from headrace.state.ledger import Commit, Ledger

log = logging.getLogger(__name__)

# Entries have a partition to themselves so that a start need not read the packs.
_ENTRIES, _PACKS = 0, 1
PARTITIONS = 2
TOPIC_CONFIG = {
    "cleanup.policy": "compact",
    # The open segment is never compacted, and every start reads it.
    "segment.bytes": str(64 * 1024 * 1024),
    "segment.ms": str(10 * 60 * 1000),
}
_SMALLEST_MESSAGE_LIMIT = 512 * 1024
_LARGEST_BATCH = 500_000
# Long enough for a live commit to end. A dead one stays open until it is fenced.
_MOMENT = 0.3


@dataclass
class _Poll:
    consumer: Consumer
    offset: int = 0
    value: bytes | None = None


class KafkaLedger(Ledger):
    def __init__(self, cluster: Cluster, topic: str, id_prefix: str) -> None:
        self._cluster = cluster
        self._topic = topic
        self._id_prefix = id_prefix
        self._transactions: Transactions | None = None
        self._polls: dict[str, _Poll] = {}

    def __str__(self) -> str:
        return f"topic {self._topic}"

    def exists(self) -> bool:
        description = self._cluster.describe(self._topic)
        if description is None:
            return False
        configs = self._cluster.configs(self._topic)
        if configs["cleanup.policy"] != "compact":
            fault = f"has cleanup.policy={configs['cleanup.policy']}. Set it to compact alone"
        elif len(description.partitions) < PARTITIONS:
            fault = f"needs {PARTITIONS} partitions. Add one"
        elif int(configs["max.message.bytes"]) < _SMALLEST_MESSAGE_LIMIT:
            fault = f"needs max.message.bytes of {_SMALLEST_MESSAGE_LIMIT} or more. Raise it"
        else:
            return True
        raise StateError(f"the ledger {self} {fault}, or name another in kafka.ledger_topic.")

    def require_creatable(self) -> None:
        self._cluster.require_creatable(self._topic, PARTITIONS, TOPIC_CONFIG)

    def create(self) -> None:
        if not self.exists():
            self._cluster.ensure(self._topic, PARTITIONS, TOPIC_CONFIG)

    def claim(self, writer: str, message_bytes: float = inf) -> None:
        # A topic's size limit applies to whole batches of messages.
        self._transactions = self._start_transactions(
            writer, int(min(message_bytes, _LARGEST_BATCH))
        )

    def fence(self, writers: Iterable[str]) -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(self._start_transactions, writers))

    def commit(self, commit: Commit) -> None:
        assert self._transactions, "claim the ledger first"
        parcels = [self._parcel(_ENTRIES, commit.entries), self._parcel(_PACKS, commit.packs)]
        parcels += [(topic, ANY_PARTITION, outputs) for topic, outputs in commit.messages]

        def has_landed() -> bool:
            # A worker's entry differs in every commit; other commits are safe to repeat.
            stored = self.entries()
            return bool(commit.entries) and all(
                stored.get(k) == v for k, v in commit.entries.items()
            )

        self._transactions.commit([parcel for parcel in parcels if parcel[2]], has_landed)

    def entries(self, wait: bool = True) -> dict[str, bytes]:
        latest = dict(self._read(_ENTRIES, 0, wait))
        return {key: value for key, value in latest.items() if value is not None}

    def poll(self, key: str) -> bytes | None:
        poll = self._polls[key] = self._polls.get(key) or _Poll(self._cluster.consumer())
        wanted = key.encode()
        try:
            for message in self._messages(poll.consumer, _ENTRIES, poll.offset, wait=False):
                poll.offset = (message.offset() or 0) + 1
                if message.key() == wanted:
                    poll.value = message.value()
        finally:
            poll.consumer.unassign()  # Or it would go on fetching, twenty times a second.
        return poll.value

    def packs(self, cursor: int, wait: bool = True) -> Iterator[tuple[str, bytes]]:
        return ((key, pack) for key, pack in self._read(_PACKS, cursor, wait) if pack is not None)

    def cursor(self) -> int:
        return self._offset(_PACKS, OffsetSpec.latest())

    def close(self) -> None:
        self._transactions = None
        while self._polls:
            self._polls.popitem()[1].consumer.close()

    def _start_transactions(self, writer: str, batch_bytes: int = _LARGEST_BATCH) -> Transactions:
        return Transactions(self._cluster, f"{self._id_prefix}.{writer}", batch_bytes)

    def _parcel(self, partition: int, changes: Mapping[str, bytes | None]) -> Parcel:
        outputs = [(value, key.encode(), None, None, "", 0) for key, value in changes.items()]
        return self._topic, partition, outputs

    def _offset(self, partition: int, which: OffsetSpec) -> int:
        place = self._topic, partition
        return self._cluster.offsets([place], which, committed=False)[place]

    def _read(self, partition: int, start: int, wait: bool) -> Iterator[tuple[str, bytes | None]]:
        with closing(self._cluster.consumer()) as consumer:
            for message in self._messages(consumer, partition, start, wait):
                yield (message.key() or b"").decode(errors="replace"), message.value()

    def _messages(
        self, consumer: Consumer, partition: int, start: int, wait: bool
    ) -> Iterator[Message]:
        end = self._offset(partition, OffsetSpec.latest())
        start = max(start, self._offset(partition, OffsetSpec.earliest()))
        if start >= end:
            return
        consumer.assign([TopicPartition(self._topic, partition, start)])
        blocked_at, heard_at, following = inf, time.monotonic(), start
        while wait or time.monotonic() < blocked_at + _MOMENT:
            if time.monotonic() > blocked_at + TIMEOUT:
                log.warning("Waiting for a transaction that is open in the ledger %s", self)
                blocked_at = time.monotonic()
            messages = consumer.consume(200, 0.005)
            for message in messages:
                error, offset = message.error(), message.offset() or 0
                if error and error.code() != KafkaError._PARTITION_EOF:
                    raise StateError(f"could not read the ledger {self}: {error.str()}")
                # Going on to a marker, which shows as a gap, keeps the last transaction whole.
                # The end of a busy job's log may never be reached.
                if offset >= end and (error or offset > following):
                    return
                blocked_at = time.monotonic() if error else inf
                if not error:
                    following = offset + 1
                    yield message
            if messages:
                heard_at = time.monotonic()
            elif not wait and time.monotonic() > heard_at + TIMEOUT:
                raise ClusterDown(f"the ledger {self} does not answer")
