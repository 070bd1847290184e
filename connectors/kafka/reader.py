"""Reads a worker's Kafka partitions with one consumer."""

import logging
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from gc import get_referents
from itertools import groupby
from typing import Any

from confluent_kafka import KafkaError, Message, TopicPartition

from headrace.connectors.source import PlanOutdated, Reader, Split
from headrace.core.batch import Batch
from headrace.core.errors import SourceError
from headrace.state.kafka.cluster import Cluster

log = logging.getLogger(__name__)

_BYTES_AT_ONCE = 4 * 1024 * 1024
_GONE = (
    KafkaError._AUTO_OFFSET_RESET,
    KafkaError._LOG_TRUNCATION,
    KafkaError.OFFSET_OUT_OF_RANGE,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.UNKNOWN_TOPIC_ID,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError._UNKNOWN_PARTITION,
)
_PASSING = (
    KafkaError._TRANSPORT,
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError._RESOLVE,
    KafkaError._TIMED_OUT,
)


class KafkaReader(Reader):
    def __init__(
        self, cluster: Cluster, splits: Sequence[Split], drain: bool, most_at_once: int = 1000
    ) -> None:
        self._drain, self._most_at_once = drain, most_at_once
        self._splits = {
            (split.topic, split.partition): split
            for split in splits
            if not drain or split.resume.position < split.end
        }
        self._one_topic = len({split.topic for split in splits}) == 1
        self._at_once = 16
        self._consumer = cluster.consumer()
        self._consumer.assign(
            [
                TopicPartition(s.topic, s.partition or 0, s.resume.position)
                for s in self._splits.values()
            ]
        )

    def read(self) -> list[Batch] | None:
        if self._drain and not self._splits:
            return None
        messages = self._consumer.consume(self._at_once, 0)
        events = []
        if any(map(Message.error, messages)):
            events = [message for message in messages if message.error()]
            messages = [message for message in messages if not message.error()]
        if sample := messages[:: len(messages) // 8 + 1]:
            size = sum(map(len, sample)) // len(sample) + 1
            self._at_once = min(_BYTES_AT_ONCE // size + 1, 2 * self._at_once, self._most_at_once)

        # Records come in long stretches of one partition; gather each partition's.
        by_split: dict[tuple[str | None, int | None], list[Message]] = {}
        for _, stretch in groupby(messages, Message.partition if self._one_topic else _place):
            records = list(stretch)
            by_split.setdefault(_place(records[0]), []).extend(records)
        ends = {place: (records[-1].offset() or 0) + 1 for place, records in by_split.items()}
        for event in events:
            if self._is_end_of_partition(event):
                # Transaction markers take up offsets, so the end may lie past the last record.
                ends[_place(event)] = max(ends.get(_place(event), 0), event.offset() or 0)
        return [
            self._batch(self._splits[place], by_split.get(place, []), end)
            for place, end in ends.items()
            if place in self._splits
        ]

    def close(self) -> None:
        self._consumer.close()

    def _batch(self, split: Split, records: list[Message], end: int) -> Batch:
        offsets: list[Any] = list(map(Message.offset, records))
        if self._drain and end >= split.end:
            end, count = split.end, bisect_left(offsets, split.end)
            records, offsets = records[:count], offsets[:count]
            del self._splits[split.topic, split.partition]
            self._consumer.pause([TopicPartition(split.topic, split.partition or 0)])
        return Batch(
            split=split.name,
            topic=split.topic,
            partition=split.partition,
            end=end,
            mark=end,
            offsets=offsets,
            values=list(map(Message.value, records)),
            keys=list(map(Message.key, records)),
            headers=_headers(records),
            timestamps=[time if time > 0 else None for _, time in map(Message.timestamp, records)],
        )

    def _is_end_of_partition(self, event: Message) -> bool:
        """Raises for any event that would otherwise leave the job waiting for ever."""
        error = event.error()
        assert error
        if error.code() == KafkaError._PARTITION_EOF:
            return True
        fault = f"could not read {event.topic()} partition {event.partition()}: {error.str()}"
        if error.code() in _GONE:
            raise PlanOutdated(fault)
        if error.code() not in _PASSING and not error.retriable():
            raise SourceError(fault)
        log.warning("Waiting for Kafka: %s", fault)
        return False


def _place(message: Message) -> tuple[str | None, int | None]:
    return message.topic(), message.partition()


def _headers(records: list[Message]) -> list[Any]:
    try:
        return list(map(Message.headers, records))
    except SystemError:
        return list(map(_mended_headers, records))


def _mended_headers(record: Message) -> list[Any] | None:
    """For a name that is not UTF-8 the client raises once, and leaves a hole in its place that
    would crash the interpreter if it were read."""
    with suppress(SystemError):
        record.headers()
    pairs: Any = record.headers()
    return pairs and [p if len(get_referents(p)) == 2 else ("\ufffd", p[1]) for p in pairs]
