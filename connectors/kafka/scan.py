"""Reads a topic outside a job's own reading: for dead letters, and for seeds."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing

from confluent_kafka.admin import OffsetSpec

from headrace.connectors.context import Context
from headrace.connectors.kafka.reader import KafkaReader
from headrace.connectors.source import Split
from headrace.core.batch import Batch
from headrace.core.errors import ClusterDown
from headrace.state.entries import Position, SplitEntry
from headrace.state.kafka.cluster import TIMEOUT, Cluster


def held(cluster: Cluster, topic: str) -> dict[int, range] | None:
    """By partition, the committed offsets that a topic has now. None if it does not exist."""
    if (description := cluster.describe(topic)) is None:
        return None
    places = [(topic, number) for number in range(len(description.partitions))]
    lows = cluster.offsets(places, OffsetSpec.earliest())
    ends = cluster.offsets(places, OffsetSpec.latest())
    return {place[1]: range(lows[place], ends[place]) for place in places}


def overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def scan(
    context: Context, topic: str, offsets: Mapping[int, range], at_once: int = 1000
) -> Iterator[Batch]:
    """One partition after another, so the order is the same each time. Blocks while it reads."""
    for partition, wanted in sorted(offsets.items()):
        if not wanted:
            continue
        entry, start = SplitEntry(wanted.start, {}), Position(wanted.start, wanted.start)
        split = Split(f"{topic}/{partition}", topic, partition, entry, start, wanted.stop)
        with closing(
            KafkaReader(context.kafka, [split], drain=True, most_at_once=at_once)
        ) as reader:
            heard_at = time.monotonic()
            while (batches := reader.read()) is not None:
                if batches:
                    yield from batches
                    heard_at = time.monotonic()
                elif time.monotonic() > heard_at + 2 * TIMEOUT:
                    raise ClusterDown(f"{topic} partition {partition} does not answer")
                else:
                    time.sleep(0.002)
