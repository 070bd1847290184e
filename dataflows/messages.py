"""What the supervisor and its workers say to each other.

A worker sends READY. The supervisor answers with its import path, a Briefing and an Assignment. One
of several workers sends Linked, and waits for GO. Later orders are PAUSE, RESUME and STOP. The
worker sends a Pulse twice a second, a Checkpoint for each commit, Spent for what its steps have
asked of models, STOP if a signal has reached it, Halt to end the run, and at last FINISHED, an
exception or a Death.
"""

from dataclasses import dataclass, field
from typing import Literal

from headrace.connectors.source import Split
from headrace.core.errors import ErrorInfo, RunAborted
from headrace.core.trail import Footprint
from headrace.core.usage import Usage
from headrace.dataflows.job import Job
from headrace.dataflows.links import Ends

READY = "ready"
GO = "go"
PAUSE = "pause"
RESUME = "resume"
STOP = "stop"
FINISHED = "finished"

PULSE_SECONDS = 0.5

Cause = Literal[
    "WorkerExited", "WorkerCrashed", "WorkerKilled", "WorkerFrozen", "StepHung", "OutOfMemory"
]


@dataclass
class Death:
    """A worker ended without meaning to, or had to be ended."""

    cause: Cause
    reason: str
    """Completes "the worker ..."."""
    stack: str = ""
    footprints: list[Footprint] = field(default_factory=list)
    """The records that were in its steps."""


class LinkLost(RunAborted):
    """bytewax itself failed, which it does in every worker as soon as one has gone."""


class HostLost(RunAborted):
    """Another host of the job has gone, and its workers with it."""


@dataclass
class Linked:
    ends: Ends


@dataclass
class Halt:
    """The run has failed. The worker still drains."""

    reason: str


@dataclass
class Spent:
    """Since the worker last said so, whether or not the records have been committed."""

    usage: Usage


def is_last(message: object) -> bool:
    return message == FINISHED or isinstance(message, Exception | Death)


@dataclass
class Pulse:
    is_linked: bool = False
    """It has reached all other workers."""
    beats: int | None = None
    """Of its lane, which rise for as long as that is alive. None until it has started."""
    pauses: list[str] = field(default_factory=list)
    is_breaker_open: bool = False
    pending: int = 0
    abandoned: int = 0
    """Calls of steps that ran out of time and are still running."""


@dataclass
class Vitals:
    """A worker's latest pulse, with what can be seen of it from outside."""

    pulse: Pulse
    memory: int
    call_seconds: float | None
    """How long the oldest call of a step has been under way, if any is."""


@dataclass
class Briefing:
    job: Job
    secrets: set[str]
    log_level: int


@dataclass
class Assignment:
    run_id: str
    worker: int
    addresses: list[str]
    """One for each worker."""
    splits: list[Split]
    drain: bool
    condemned: dict[tuple[str, int], ErrorInfo] = field(default_factory=dict)
    """Records that killed a worker or whose output the broker refused, to fail this time."""
    suspects: set[tuple[str, int]] = field(default_factory=set)
    """Records that may have killed a worker, to be tried alone."""
    is_paused: bool = False
