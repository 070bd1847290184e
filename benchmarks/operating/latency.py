"""From a record's sending to its arrival at a `read_committed` reader, under a steady load."""

import time
from contextlib import ExitStack, closing
from itertools import islice

import numpy as np

from benchmarks.cluster import Cluster
from benchmarks.contender import Contender
from benchmarks.measure import TrialError, launch, new_trial, stop
from benchmarks.ours import Headrace
from benchmarks.report import table
from benchmarks.rivals import KafkaStreams
from benchmarks.workload import Kind, Workload

_RAMP_SECONDS = 12
"""The load rises for so long, which gives a JVM time to compile."""
_SETTLE_SECONDS = 12
_TIMED_SECONDS = 15
_PATIENCE = 60


def report(cluster: Cluster, name: str, rate: int) -> str:
    warm_up = rate * (_RAMP_SECONDS // 2 + _SETTLE_SECONDS)
    workload, rows = Workload(warm_up, rate * _TIMED_SECONDS), []
    for contender in (Headrace(workers=1, drain=False), KafkaStreams()):
        delays = _measure(cluster, f"{name}-{contender.name}", contender, workload, rate)
        rows.append(
            [contender.name, *(f"{ms:,.0f}" for ms in np.percentile(delays, [50, 99, 100]))]
        )
    return table([f"Latency at {rate:,} a second, ms", "p50", "p99", "Most"], rows)


def _measure(
    cluster: Cluster, source: str, contender: Contender, workload: Workload, rate: int
) -> list[float]:
    """Both contenders pass a record's timestamp on, so the output says when it was sent."""
    cluster.create_topics(source)
    with new_trial(cluster, source, contender) as trial, ExitStack() as stack:
        processes = launch(stack, contender, trial)
        consumer = stack.enter_context(closing(cluster.consumer(trial.destination)))
        producer, records = cluster.producer(linger_ms=5), workload.records()
        began, sent, left, delays = time.time(), 0, workload.distinct, []
        lead = _RAMP_SECONDS + _SETTLE_SECONDS
        while left:
            if (elapsed := time.time() - began) > lead + _TIMED_SECONDS + _PATIENCE:
                raise TrialError(f"{contender.name} did not keep up:\n{trial.log.read_text()}")
            ramp = min(elapsed, _RAMP_SECONDS)
            due = int(rate * (ramp**2 / (2 * _RAMP_SECONDS) + elapsed - ramp))
            for record in islice(records, due - sent):
                producer.produce(source, **record)
            producer.poll(0)
            sent = due
            messages = consumer.consume(10_000, 0.005)
            now = time.time()
            stamps = [message.timestamp()[1] for message in messages if not message.error()]
            left -= len(stamps)
            delays += [1000 * now - stamp for stamp in stamps if stamp >= 1000 * (began + lead)]
        stop(processes)
    cluster.delete_topics(containing=source)
    if len(delays) < 0.95 * workload.kinds[workload.warm_up :].count(Kind.ORIGINAL):
        raise TrialError("the load was not sent on time")
    return delays
