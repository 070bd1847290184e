"""One picture of a running job, from which the metrics, the probes and the page all draw.

`monitor.Monitor` takes it. `msgspec.to_builtins` turns it into JSON.
"""

from typing import Literal

from msgspec import Struct

from headrace.core.outcomes import Counts
from headrace.operators.measures import Histogram

State = Literal["starting", "restoring", "running", "idle", "paused", "waiting", "stopping", "hung"]
"""`paused` is on request, and `waiting` is for an outage to end."""


class Health(Struct, frozen=True):
    state: State
    reason: str
    """One sentence, with nothing from a record in it."""

    @property
    def is_healthy(self) -> bool:
        return self.state != "hung"

    @property
    def is_ready(self) -> bool:
        return self.state in ("running", "idle", "paused")


class Partition(Struct, frozen=True):
    """A Kafka partition, or with `partition` None, a file or a listing."""

    name: str
    topic: str
    partition: int | None
    position: int
    """The next offset or line to settle, as committed."""
    lag: int
    """In the snapshot's `unit`."""
    lost: int
    """Offsets that expired unread."""


class StepTime(Struct, frozen=True):
    name: str
    calls: int = 0
    seconds: float = 0.0
    """Of all calls together."""
    shortest: float = 0.0
    longest: float = 0.0


class Cause(Struct, frozen=True):
    step: str
    """Or the stage, such as `decode`, for a failure outside the steps."""
    error: str
    letters: int


class Worker(Struct, frozen=True):
    number: int
    is_restored: bool
    is_breaker_open: bool
    pending: int
    memory: int
    call_seconds: float | None
    """How long its oldest call of a step has been under way, if any is."""


class Snapshot(Struct, frozen=True):
    """Counts and timings are those committed in this run. Durations are in seconds."""

    name: str
    taken_at: float
    started_at: float
    health: Health
    is_paused: bool
    """On request. An outage may be going on as well."""
    pauses: tuple[str, ...]
    """What it is waiting out. A step's message may quote a record."""
    restarts: int
    workers: tuple[Worker, ...]

    counts: Counts
    totals: Counts
    """For the job's whole life."""
    pending: int
    retries: int
    causes: tuple[Cause, ...]
    """The most frequent first."""
    steps: tuple[StepTime, ...]
    """Those that are enabled, in order."""
    stopwatches: tuple[StepTime, ...]
    """Named `step:stopwatch`."""
    latency: Histogram

    unit: str
    """What lag counts: offsets, bytes or records."""
    lag: int
    """Of the whole source, listed in `partitions` or not."""
    lag_age: float | None
    """Since Kafka last told the partitions' ends. None for other sources."""
    partitions: tuple[Partition, ...]
    """All of a Kafka source's; of files, the first hundred that are unfinished."""

    checkpoint_age: float | None
    """None before the first. An idle job commits nothing."""
    checkpoint_time: Histogram
    index_bytes: int
    free_bytes: int | None
    """On the disk of the state folder."""
    usage: dict[str, dict[str, int]] = {}
    """Of models' endpoints, by model and kind, committed or not."""
    is_following: bool = False
    """It only lends its workers to another host, which has the plan and the figures."""
