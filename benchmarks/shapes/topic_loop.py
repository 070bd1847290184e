"""The bare loop from topic to topic: one process, transactions, fingerprints in memory."""

import time
from hashlib import sha256
from math import inf

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, Producer, TopicPartition

from benchmarks.peers.common import Setup, start
from benchmarks.shapes.step import process


def main(setup: Setup) -> None:
    client = {"bootstrap.servers": setup.brokers}
    consumer = Consumer({**client, "group.id": setup.name, **setup.consumer})
    producer = Producer({**client, "transactional.id": setup.name, **setup.producer})
    producer.init_transactions()
    partitions = range(setup.extra["partitions"])
    consumer.assign([TopicPartition(setup.source, n, OFFSET_BEGINNING) for n in partitions])
    left, by_key, ttl = setup.extra["count"], setup.extra["by_key"], setup.extra["ttl"] or inf
    decode, encode, produce = msgspec.json.decode, msgspec.json.encode, producer.produce
    canonical = msgspec.json.Encoder(order="sorted").encode
    seen: dict[object, tuple[bytes, int]] = {}
    while left:
        producer.begin_transaction()
        due = time.monotonic() + setup.commit_seconds
        while left and time.monotonic() < due:
            messages = consumer.consume(min(left, setup.extra["at_once"]), 0.01)
            left -= len(messages)
            for message in messages:
                data, when = decode(message.value()), message.timestamp()[1]
                content = sha256(canonical(data)).digest()
                last = seen.get(name := data["id"] if by_key else content)
                if last and last[0] == content and when - last[1] < 1000 * ttl:
                    continue
                key, headers = message.key(), message.headers()
                try:
                    process(data)
                except ValueError as error:
                    headers = [*(headers or ()), *_explanation(setup, message, error)]
                    produce(setup.dead_letters, message.value(), key, headers=headers)
                else:
                    produce(setup.destination, encode(data), key, timestamp=when, headers=headers)
                    seen[name] = content, when
        producer.commit_transaction()


def _explanation(setup: Setup, message: Message, error: Exception) -> list[tuple[str, str]]:
    """Kafka Connect's headers, without the stack trace."""
    return [
        ("__connect.errors.topic", setup.source),
        ("__connect.errors.partition", str(message.partition())),
        ("__connect.errors.offset", str(message.offset())),
        ("__connect.errors.connector.name", setup.name),
        ("__connect.errors.stage", "TRANSFORMATION"),
        ("__connect.errors.class.name", "step"),
        ("__connect.errors.exception.class.name", type(error).__name__),
        ("__connect.errors.exception.message", str(error)),
    ]


if __name__ == "__main__":
    main(start())
