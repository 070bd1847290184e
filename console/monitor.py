"""Takes snapshots of a running job, and serves /metrics, /healthz and /readyz from them."""

import time
from typing import Self

from aiohttp import web
from prometheus_client import CollectorRegistry
from prometheus_client.aiohttp import make_aiohttp_handler

from headrace.connectors.source import Split
from headrace.console import health
from headrace.console.exporter import Exporter
from headrace.console.snapshot import Cause, Health, Partition, Snapshot, StepTime, Worker
from headrace.console.soundings import Soundings
from headrace.core.step import step_names
from headrace.core.timing import Stats
from headrace.core.usage import by_model
from headrace.dataflows.job import Job
from headrace.dataflows.messages import Vitals
from headrace.dataflows.tracker import Tracker

MOST_FILES = 100


class Monitor:
    """Enter it for as long as the job runs. `snapshot` never waits, on whichever thread."""

    def __init__(self, job: Job, tracker: Tracker) -> None:
        self.job, self.tracker = job, tracker
        self._soundings = Soundings(job, tracker)
        self._started_at = time.time()
        named = zip(step_names(job.steps), job.steps, strict=True)
        self._steps = [name for name, step in named if step.enabled]

    def __enter__(self) -> Self:
        self._soundings.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._soundings.close()

    def snapshot(self) -> Snapshot:
        tracker, soundings, now = self.tracker, self._soundings, time.time()
        measures, timings, committed_at = tracker.measures, tracker.timings, tracker.committed_at
        if is_live := bool(tracker.partitions):
            partitions = tuple(map(self._partition, tracker.partitions))
            lag = sum(partition.lag for partition in partitions)
        else:
            partitions = tuple(map(self._partition, tracker.unfinished(MOST_FILES)))
            lag = tracker.unread
        return Snapshot(
            name=self.job.name,
            taken_at=now,
            started_at=self._started_at,
            health=health.judge(self.job, tracker, soundings, lag),
            is_paused=tracker.is_paused,
            pauses=tuple(tracker.pauses or filter(None, [soundings.outage])),
            restarts=tracker.restarts,
            workers=tuple(_worker(*each) for each in sorted(tracker.vitals.items())),
            counts=tracker.counts,
            totals=tracker.totals,
            pending=tracker.pending,
            retries=measures.retries,
            causes=tuple(Cause(*cause, count) for cause, count in measures.letters.most_common()),
            steps=tuple(_step_time(name, timings.get(name)) for name in self._steps),
            stopwatches=tuple(
                _step_time(key, stats)
                for key, stats in timings.items()
                if key != "total" and key not in self._steps
            ),
            latency=measures.latency,
            unit=self.job.source.unit,
            lag=lag,
            lag_age=time.monotonic() - soundings.answered_at if is_live else None,
            partitions=partitions,
            checkpoint_age=committed_at and max(now - committed_at, 0),
            checkpoint_time=measures.commit_time,
            index_bytes=soundings.index_bytes,
            free_bytes=soundings.free_bytes,
            usage=by_model(tracker.usage),
            is_following=tracker.is_following,
        )

    def _partition(self, split: Split) -> Partition:
        tracker = self.tracker
        position = tracker.positions.get(split.name, split.resume.position)
        lag = tracker.lag(split, self._soundings.ends.get(split.name, split.end))
        return Partition(split.name, split.topic, split.partition, position, lag, split.entry.lost)


def routes(monitor: Monitor) -> list[web.RouteDef]:
    """None of them shows anything of a record, so they need no token."""
    registry = CollectorRegistry()
    registry.register(Exporter(monitor.snapshot))

    async def healthz(_: web.Request) -> web.Response:
        found = monitor.snapshot().health
        return _answer(found, found.is_healthy)

    async def readyz(_: web.Request) -> web.Response:
        found = monitor.snapshot().health
        return _answer(found, found.is_ready)

    return [
        web.get("/metrics", make_aiohttp_handler(registry)),
        web.get("/healthz", healthz),
        web.get("/readyz", readyz),
    ]


def _answer(found: Health, passes: bool) -> web.Response:
    return web.Response(
        status=200 if passes else 503,
        text=f"{found.state}: {found.reason}\n",
        headers={"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"},
    )


def _worker(number: int, vitals: Vitals) -> Worker:
    pulse = vitals.pulse
    is_restored = pulse.beats is not None
    return Worker(
        number,
        is_restored,
        pulse.is_breaker_open,
        pulse.pending,
        vitals.memory,
        vitals.call_seconds,
    )


def _step_time(name: str, stats: Stats | None) -> StepTime:
    return StepTime(name, stats.count, stats.sum, stats.min, stats.max) if stats else StepTime(name)
