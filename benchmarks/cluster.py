"""What the harness asks of the broker: topics, input, progress and committed output."""

import time
from collections.abc import Iterable, Iterator
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from benchmarks.workload import PARTITIONS

# Deleted topics would otherwise hold the disk for a minute, and be removed during a later trial.
BROKER_SETTINGS = {"log.segment.delete.delay.ms": "100"}

_TIMEOUT = 60
_LARGEST = 8 << 20


class Cluster:
    def __init__(self, address: str) -> None:
        self.address = address
        self._client = {"bootstrap.servers": address, "log_level": 2}
        self._admin = AdminClient(self._client)
        self._partitions: dict[str, range] = {}

    def create_topics(self, *topics: str, partitions: int = PARTITIONS, **config: str) -> None:
        """A `_` in a setting's name stands for a dot."""
        config = {name.replace("_", "."): value for name, value in config.items()}
        config["max.message.bytes"] = str(_LARGEST)
        self._partitions |= dict.fromkeys(topics, range(partitions))
        created = self._admin.create_topics(
            [NewTopic(t, partitions, config=config) for t in topics]
        )
        for future in created.values():
            future.result(_TIMEOUT)
        for topic in topics:
            self.committed_end(topic)  # Waits until the broker serves it.

    def delete_topics(self, containing: str) -> None:
        """Delete by a part of the name, which also finds a contender's internal topics."""
        topics = [name for name in self._admin.list_topics().topics if containing in name]
        if topics:
            for future in self._admin.delete_topics(topics).values():
                future.result(_TIMEOUT)

    def producer(self, linger_ms: int) -> Producer:
        """It places keys as the Java client does."""
        settings = {"message.max.bytes": _LARGEST, "partitioner": "murmur2", "linger.ms": linger_ms}
        return Producer({**self._client, "enable.idempotence": True, **settings})

    def feed(self, topic: str, records: Iterable[dict[str, Any]]) -> int:
        """Send records, as arguments of `produce`, and return the bytes of their values."""
        producer, before = self.producer(linger_ms=50), self.committed_end(topic)
        sent = count = 0
        for count, record in enumerate(records, 1):
            sent += len(record["value"])
            producer.produce(topic, **record)
            if count % 20_000 == 0:
                producer.flush()
        producer.flush()
        if (stored := self.committed_end(topic) - before) != count:
            raise RuntimeError(f"The broker took {stored} of {count} input records.")
        return sent

    def committed_end(self, topic: str) -> int:
        """The sum of the last stable offsets: committed records, and transaction markers."""
        deadline = time.monotonic() + _TIMEOUT
        while True:
            try:
                return self._committed_end(topic)
            except KafkaException:
                if time.monotonic() > deadline:
                    raise
                # A new topic is unknown for a moment, and a client that saw this remembers it.
                time.sleep(0.1)
                self._admin = AdminClient(self._client)

    def _committed_end(self, topic: str) -> int:
        ends = self._admin.list_offsets(
            {
                TopicPartition(topic, index): OffsetSpec.latest()
                for index in self._partitions[topic]
            },
            isolation_level=IsolationLevel.READ_COMMITTED,
        )
        return sum(future.result(_TIMEOUT).offset for future in ends.values())

    def consumer(self, topic: str) -> Consumer:
        """Of what is committed, from the beginning."""
        consumer = Consumer(
            {
                **self._client,
                "group.id": f"{topic}.check",
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "isolation.level": "read_committed",
                "fetch.queue.backoff.ms": 10,
            }
        )
        partitions = self._partitions[topic]
        consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in partitions])
        return consumer

    def read(self, topic: str) -> Iterator[tuple[bytes, bytes]]:
        """Every committed key and value."""
        consumer, unfinished = self.consumer(topic), set(self._partitions[topic])
        try:
            while unfinished:
                for message in consumer.consume(2000, 0.1):
                    error = message.error()
                    if error is None:
                        yield message.key() or b"", message.value() or b""
                    elif error.code() == KafkaError._PARTITION_EOF:
                        unfinished.discard(message.partition())
                    else:
                        raise KafkaException(error)
        finally:
            consumer.close()
