"""Bare loops for `benchmarks.commands`, run as a script: a function's name, then its arguments.

Each imports only what it needs, checks nothing, and prints last the count that it arrived at.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

import msgspec

decode, encode = msgspec.json.decode, msgspec.json.encode
canonical = msgspec.json.Encoder(order="sorted").encode

Letter = tuple[int, Any, Any, Any, Any, Any, Any]
"""Its place, time, origin's offset, step, error type, message and value."""


def _in_file(path: str) -> Iterator[Letter]:
    with open(path, "rb") as file:
        for place, letter in enumerate(map(decode, file), 1):
            error = letter["error"]
            cause = error["step"], error["type"], error["message"]
            yield place, letter["failed_at"], letter["line"], *cause, letter["value"]


def _in_topic(brokers: str, topic: str) -> Iterator[Letter]:
    from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

    quick = {"enable.partition.eof": True, "fetch.queue.backoff.ms": 5, "fetch.wait.max.ms": 50}
    consumer: Any = Consumer({"bootstrap.servers": brokers, "group.id": "bare", **quick})
    unread = set(consumer.list_topics(topic).topics[topic].partitions)
    consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in unread])
    while unread:
        for message in consumer.consume(1000, 0.01):
            if message.error():
                unread.discard(message.partition())
                continue
            facts = dict(message.headers())
            yield (
                message.offset(),
                message.timestamp()[1],
                int(facts["__connect.errors.offset"]),
                facts["__connect.errors.class.name"].decode(),
                facts["__connect.errors.exception.class.name"].decode(),
                facts["__connect.errors.exception.message"].decode(),
                message.value(),
            )


def _letters(*home: str) -> Iterator[Letter]:
    return _in_file(*home) if len(home) == 1 else _in_topic(*home)


def group(part: str, *home: str) -> int:
    """Counts by step and error type those whose message has `part`."""
    causes: Counter[object] = Counter()
    for _, _, _, step, kind, message, _ in _letters(*home):
        if part in message:
            causes[step, kind] += 1
    return causes.total()


def rows(*home: str) -> int:
    causes: Counter[object] = Counter()
    write = sys.stdout.write
    for place, time, offset, step, kind, message, _ in _letters(*home):
        causes[step, kind] += 1
        write(f"{place:<11} {time}  {offset}  {step}: {kind}: {message}\n")
    return causes.total()


def export(*home: str) -> int:
    count, write = 0, sys.stdout.buffer.write
    for place, _, _, step, kind, message, value in _letters(*home):
        line = {"id": place, "error": f"{step}: {kind}: {message}", "value": decode(value)}
        write(encode(line) + b"\n")
        count += 1
    return count


def send(path: str, brokers: str, topic: str) -> int:
    from confluent_kafka import Producer

    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})
    producer.list_topics(topic)  # Or it would wait on a timer for its id.
    count = 0
    with open(path, "rb") as file:
        for line in file:
            try:
                producer.produce(topic, line[:-1], decode(line)["id"])
            except BufferError:
                producer.flush()
                producer.produce(topic, line[:-1], decode(line)["id"])
            count += 1
    producer.flush()
    return count


def seed(path: str, out: str) -> int:
    with open(path, "rb") as file:
        seen = {sha256(canonical(decode(line))).digest()[:16] for line in file}
    with open(out, "wb") as kept:
        kept.writelines(seen)
    return len(seen)


def lag(brokers: str, topic: str) -> int:
    from confluent_kafka import Consumer, TopicPartition

    consumer = Consumer({"bootstrap.servers": brokers, "group.id": topic.rpartition(".")[0]})
    numbers = consumer.list_topics(topic).topics[topic].partitions
    places = consumer.committed([TopicPartition(topic, number) for number in numbers])
    return sum(consumer.get_watermark_offsets(at)[1] - max(at.offset, 0) for at in places)


def trial(path: str) -> int:
    """Drops copies, runs a step on each of the rest, and prints what it changed."""
    seen: dict[bytes, int] = {}
    with open(path, "rb") as file:
        for number, line in enumerate(file, 1):
            before, after = decode(line), decode(line)
            if (first := seen.setdefault(sha256(canonical(before)).digest(), number)) != number:
                print(f"line {number}: duplicate of line {first}")
                continue
            after["words"] = len(after["text"].split())
            print(f"line {number}: delivered")
            for name in before | after:
                if before.get(name) != after.get(name):
                    print(f"  {name}: {before.get(name)} -> {after.get(name)}")
    return len(seen)


if __name__ == "__main__":
    print(f"{globals()[sys.argv[1]](*sys.argv[2:]):,}")
