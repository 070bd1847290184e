"""Every metric that a job has. Each is read from a snapshot, so records cost nothing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from headrace.console.snapshot import Snapshot, State
from headrace.core.outcomes import OUTCOMES

MOST_PARTITIONS = 1000


@dataclass(frozen=True)
class Definition:
    name: str
    """Without `headrace_`, and without a counter's `_total`."""
    kind: Literal["counter", "gauge", "summary", "histogram"]
    meaning: str
    read: Callable[[Snapshot], Any]
    """A value, or with labels a mapping from theirs to values. None leaves it out."""
    labels: tuple[str, ...] = ()

    @property
    def full_name(self) -> str:
        return f"headrace_{self.name}{'_total' * (self.kind == 'counter')}"


def _count(name: str, field: str, meaning: str) -> Definition:
    return Definition(name, "counter", meaning, lambda s: getattr(s.counts, field))


def _of_partitions(name: str, field: str, meaning: str) -> Definition:
    def read(snapshot: Snapshot) -> dict[tuple[str, int], int]:
        listed = snapshot.partitions[:MOST_PARTITIONS]
        return {
            (p.topic, p.partition): getattr(p, field) for p in listed if p.partition is not None
        }

    return Definition(f"partition_{name}", "gauge", meaning, read, ("topic", "partition"))


def _of_workers(name: str, field: str, meaning: str) -> Definition:
    def read(snapshot: Snapshot) -> dict[int, float]:
        return {worker.number: getattr(worker, field) or 0 for worker in snapshot.workers}

    return Definition(f"worker_{name}", "gauge", meaning, read, ("worker",))


def _of_models(kind: str, meaning: str) -> Definition:
    def read(snapshot: Snapshot) -> dict[str, int]:
        return {model: spent[kind] for model, spent in snapshot.usage.items()}

    return Definition(f"model_{kind}", "counter", meaning, read, ("model",))


METRICS: Mapping[str, list[Definition]] = {
    "Records": [
        Definition(
            "records",
            "counter",
            "Records settled in this run, by outcome.",
            lambda s: {outcome: getattr(s.counts, outcome) for outcome in OUTCOMES},
            ("outcome",),
        ),
        _count(
            "records_without_content",
            "no_content",
            "Delivered with nothing to compare. If it grows, check dedup.fields and dedup.key.",
        ),
        Definition(
            "near_duplicates",
            "counter",
            "Near-duplicates. The tagged are counted as delivered too, the dropped as duplicates.",
            lambda s: {"tag": s.counts.near_tagged, "drop": s.counts.near_dropped},
            ("action",),
        ),
        _count(
            "records_too_short",
            "too_short",
            "Delivered with too few words to be near any. If it grows, check dedup.near.field.",
        ),
        _count("records_redriven", "redriven", "Of the settled, dead letters taken again."),
        _count("records_replayed", "replayed", "Of the settled, those that a replay read again."),
        _count(
            "records_superseded",
            "superseded",
            "Of the filtered, those taken again whose key has had a later record.",
        ),
        Definition(
            "pending_records",
            "gauge",
            "Records that wait for another attempt, or behind one that does.",
            lambda s: s.pending,
        ),
    ],
    "Failures": [
        Definition(
            "dead_letters",
            "counter",
            "Dead letters by step, or stage outside the steps, and by error type.",
            lambda s: {(cause.step, cause.error): cause.letters for cause in s.causes},
            ("step", "error"),
        ),
        _count(
            "failures_suppressed",
            "suppressed",
            "Failures that an error handler dropped. They are counted as filtered too.",
        ),
        Definition("retries", "counter", "Attempts granted after a failure.", lambda s: s.retries),
        Definition(
            "breaker_open",
            "gauge",
            "1 while a step is down for everyone, and only probes are let through.",
            lambda s: any(worker.is_breaker_open for worker in s.workers),
        ),
        Definition(
            "restarts",
            "counter",
            "Times that the workers were started again after a fault. The log has each cause.",
            lambda s: s.restarts,
        ),
    ],
    "Time": [
        Definition(
            "step_seconds",
            "summary",
            "Time in each step. The step with the fastest growing sum is the slow one.",
            lambda s: {step.name: (step.calls, step.seconds) for step in s.steps},
            ("step",),
        ),
        Definition(
            "latency_seconds",
            "histogram",
            "From a record's timestamp, or else its reading, to its commit. Sampled.",
            lambda s: s.latency,
        ),
        Definition(
            "checkpoint_seconds",
            "histogram",
            "Time that a commit takes. It rises with a slow broker or disk.",
            lambda s: s.checkpoint_time,
        ),
        Definition(
            "checkpoint_age_seconds",
            "gauge",
            "Since the last commit, or the start. An idle job commits nothing: read it with lag.",
            lambda s: s.taken_at - s.started_at if s.checkpoint_age is None else s.checkpoint_age,
        ),
    ],
    "Models": [
        _of_models("requests", "Requests that an endpoint answered, with errors too."),
        _of_models("prompt_tokens", "Tokens sent, by the endpoint's count, committed or not."),
        _of_models("completion_tokens", "Tokens written by the model, likewise."),
        _of_models("cache_hits", "Replies that came from the cache, and cost nothing."),
        _of_models("cache_faults", "Failed reads and writes of the cache. The log has the cause."),
    ],
    "Source": [
        Definition(
            "lag",
            "gauge",
            "What the source holds past the committed positions, in its own unit.",
            lambda s: {s.unit: s.lag},
            ("unit",),
        ),
        Definition(
            "lag_age_seconds",
            "gauge",
            "Since Kafka last told the partitions' ends. In an outage, lag keeps its last value.",
            lambda s: s.lag_age,
        ),
        _of_partitions("lag", "lag", "Offsets from the committed position to the partition's end."),
        _of_partitions("committed_offset", "position", "The next offset to settle."),
        _of_partitions("lost_offsets", "lost", "Offsets that expired unread, in the job's life."),
    ],
    "Job": [
        Definition("info", "gauge", "1, with the job's name.", lambda s: {s.name: 1}, ("name",)),
        Definition(
            "state",
            "gauge",
            f"1 for the state that the job is in: {', '.join(get_args(State))}.",
            lambda s: {state: state == s.health.state for state in get_args(State)},
            ("state",),
        ),
        Definition("healthy", "gauge", "1 while /healthz passes.", lambda s: s.health.is_healthy),
        Definition("ready", "gauge", "1 while /readyz passes.", lambda s: s.health.is_ready),
        Definition(
            "start_time_seconds",
            "gauge",
            "When this run began, in Unix time.",
            lambda s: s.started_at,
        ),
        Definition(
            "index_bytes",
            "gauge",
            "Size of this host's index files. New fingerprints reach them within about a minute.",
            lambda s: s.index_bytes,
        ),
        Definition(
            "disk_free_bytes", "gauge", "Room on the state folder's disk.", lambda s: s.free_bytes
        ),
        _of_workers("memory_bytes", "memory", "Memory in use, without the index's mapped files."),
        _of_workers("call_seconds", "call_seconds", "Age of the oldest call of a step under way."),
    ],
}
