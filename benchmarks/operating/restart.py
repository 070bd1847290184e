"""From launch until a few new records have been committed, with much remembered or nothing."""

import os
import shutil
import statistics
import time
from contextlib import ExitStack
from hashlib import sha256
from itertools import chain

import msgspec

from benchmarks.cluster import Cluster
from benchmarks.contender import Contender, Trial
from benchmarks.measure import TrialError, launch, new_trial, stop
from benchmarks.ours import Headrace
from benchmarks.remembering import Remembering
from benchmarks.report import table
from benchmarks.rivals import KafkaStreams
from headrace.dataflows import Job

_NEW = 400
_PATIENCE = 300


def report(cluster: Cluster, name: str, millions: int, peer_millions: int, rounds: int) -> str:
    def source() -> str:
        cluster.create_topics(topic := f"{name}-{os.urandom(4).hex()}")
        return topic

    def median(contender: Contender, trial: Trial) -> float:
        return statistics.median(_start(cluster, contender, trial) for _ in range(rounds))

    with new_trial(cluster, source(), ours := Headrace(workers=1)) as trial:
        _start(cluster, ours, trial)  # The first start makes the ledger.
        empty = median(ours, trial)
    with new_trial(cluster, source(), ours := Remembering(millions)) as trial:
        full = median(ours, trial)
        shutil.rmtree(trial.folder / "state")
        rebuilt = _start(cluster, ours, trial)
        ours.check(Job.from_yaml(trial.folder / "job.yaml"))
    peer_empty, restored = (_streams(cluster, source(), n * 10**6) for n in (0, peer_millions))

    rate = millions * 1e6 / (rebuilt - empty)
    peer_rate = peer_millions * 1e6 / (restored - peer_empty)
    rows = [
        ["Headrace, nothing remembered", f"{empty:.2f}", "", ""],
        [f"Headrace, {millions} M", f"{full:.2f}", f"{full / empty:.2f}x the time", "2x"],
        [
            f"Headrace, {millions} M, disk lost",
            f"{rebuilt:.2f}",
            f"{rate:,.0f}/s, {rate / peer_rate:.1f}x Kafka Streams",
            "5x",
        ],
        ["Kafka Streams, nothing remembered", f"{peer_empty:.2f}", "", ""],
        [
            f"Kafka Streams, {peer_millions} M, disk lost",
            f"{restored:.2f}",
            f"{peer_rate:,.0f}/s",
            "",
        ],
    ]
    return table(["Start", "Seconds", "Result", "Target"], rows)


def _streams(cluster: Cluster, source: str, count: int) -> float:
    """Its changelog is written as it would write it. The last entry's document must not pass."""
    with new_trial(cluster, source, peer := KafkaStreams()) as trial:
        cluster.create_topics(changelog := f"{trial.name}-seen-changelog", cleanup_policy="compact")
        known = _document()
        last = sha256(f"{known['title']}\0{known['text']}".encode()).digest()[:16]
        keys = chain((os.urandom(16) for _ in range(count)), [last])
        cluster.feed(changelog, ({"key": key, "value": b"\1"} for key in keys))
        cluster.feed(source, [{"value": msgspec.json.encode(known)}])
        return _start(cluster, peer, trial)


def _document() -> dict[str, str]:
    return {"id": "1", "title": "Weirs", "text": os.urandom(16).hex()}


def _start(cluster: Cluster, contender: Contender, trial: Trial) -> float:
    before = sum(1 for _ in cluster.read(trial.destination))
    values = (msgspec.json.encode(_document()) for _ in range(_NEW))
    cluster.feed(trial.source, ({"value": value, "key": value} for value in values))
    goal = cluster.committed_end(trial.destination) + _NEW
    with ExitStack() as stack:
        began = time.monotonic()
        processes = launch(stack, contender, trial)
        while cluster.committed_end(trial.destination) < goal:
            if processes[0].poll() or time.monotonic() > began + _PATIENCE:
                raise TrialError(f"{contender.name} did not start:\n{trial.log.read_text()}")
            time.sleep(0.02)
        seconds = time.monotonic() - began
        time.sleep(1)  # Markers count towards the goal, so a few records may be still to come.
        stop(processes)
    if (count := sum(1 for _ in cluster.read(trial.destination)) - before) != _NEW:
        raise TrialError(f"{contender.name} delivered {count} records, not {_NEW}")
    return seconds
