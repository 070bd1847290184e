"""From topic to topic. Both are timed from outside, from their first commit to their last."""

import sys
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from math import inf
from typing import Any

from benchmarks.cluster import Cluster
from benchmarks.contender import Contender, Trial
from benchmarks.measure import TrialError, launch, new_trial, watch
from benchmarks.ours import Headrace
from benchmarks.rivals import PythonPeer
from benchmarks.shapes.inputs import Shape, Timed
from benchmarks.usage import Usage


class _Ours(Headrace):
    def __init__(self, shape: Shape) -> None:
        super().__init__(workers=1, step="benchmarks.shapes.step:step")
        self._shape = shape

    def job(self, trial: Trial) -> dict[str, Any]:
        return super().job(trial) | {"dedup": self._shape.dedup}


class _Loop(PythonPeer):
    def __init__(self, shape: Shape) -> None:
        producer = {"message.max.bytes": 8 << 20, "queue.buffering.max.messages": 0, "linger.ms": 5}
        super().__init__(1, {"enable.auto.commit": False}, producer)
        self._shape = shape

    def commands(self, trial: Trial) -> list[list[str]]:
        facts = {n: getattr(self._shape, n) for n in ("partitions", "count", "by_key", "ttl")}
        at_once = min((4 << 20) // len(self._shape.value(0)) + 1, 1000)
        module = "benchmarks.shapes.topic_loop"
        return self._commands(sys.executable, module, trial, at_once=at_once, **facts)


def compare(cluster: Cluster, shape: Shape) -> tuple[Timed, Timed]:
    source = f"bench-{uuid.uuid4().hex[:8]}"
    try:
        cluster.create_topics(source, partitions=shape.partitions)
        cluster.feed(source, _records(shape))
        return tuple(_time(cluster, source, shape, each(shape)) for each in (_Ours, _Loop))
    finally:
        cluster.delete_topics(containing=source)


def _records(shape: Shape) -> Iterator[dict[str, Any]]:
    headers = [(f"header-{n}", uuid.uuid4().hex) for n in range(shape.headers)]
    began = int(time.time() * 1000) - 100 * shape.count
    for n in range(shape.count):
        key = shape.key(n)
        place = {"partition": int(key) % shape.partitions, "timestamp": began + 100 * n}
        yield {"value": shape.value(n), "key": key, "headers": headers, **place}


def _time(cluster: Cluster, source: str, shape: Shape, contender: Contender) -> Timed:
    with new_trial(cluster, source, contender, shape.partitions) as trial:
        with ExitStack() as stack:
            processes = launch(stack, contender, trial)
            usage = Usage(process.pid for process in processes)
            samples, _ = watch(cluster, trial, processes, usage, expected=inf, time_limit=120)
            if len(samples) < 2 or processes[0].poll() != 0:
                raise TrialError(trial.log.read_text(errors="replace")[-4000:])
        first, last = samples[0], samples[-1]
        rate = shape.count * (1 - first.offset / last.offset) / (last.seconds - first.seconds)
        # Partitions may interleave in any way.
        digest = sum(zlib.crc32(value) for _, value in cluster.read(trial.destination))
        return Timed(rate, digest, usage.peak_anonymous_bytes)
