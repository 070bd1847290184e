"""A job's own lane with nothing behind it, so that a trial's verdicts are those of a run."""

from collections.abc import Container, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Literal, cast

from msgspec import Struct

from headrace.connectors.destination import DeadLetter, Limits, Writer
from headrace.core import codec
from headrace.core.batch import Output
from headrace.core.document import Document
from headrace.core.errors import ErrorInfo
from headrace.core.failure import Failure
from headrace.core.handlers import (
    Chain,
    DirectoryHandler,
    ErrorHandler,
    LoggingHandler,
    RetryHandler,
    SimpleHandler,
    State,
)
from headrace.core.outcomes import OUTCOMES, Counts, Outcome
from headrace.core.runner import Runner
from headrace.core.task import Task
from headrace.dataflows.job import Job
from headrace.dataflows.trial.trace import StepTrace, Tracer
from headrace.operators.admission import Admission
from headrace.operators.deduplicator import Deduplicator
from headrace.operators.lane import Lane
from headrace.operators.matcher import Match, Matcher
from headrace.operators.measures import Measures
from headrace.operators.places import Places
from headrace.operators.processor import Processor
from headrace.operators.retries import Retries
from headrace.operators.router import Prepared, Router
from headrace.operators.screen import Screen
from headrace.operators.settler import Settler
from headrace.operators.sidings import Sidings
from headrace.operators.waiting import Waiting
from headrace.operators.work import Work
from headrace.state.entries import Progress, SplitEntry
from headrace.state.ledger import Commit

MOST_ATTEMPTS = 1000


class Verdict(Struct):
    """What became of one sample."""

    line: int
    outcome: Outcome | Literal["unsettled"]
    """Unsettled from where an error handler stopped the run."""
    duplicate_of: int | None = None
    near_duplicate_of: int | None = None
    """Whether it was dropped for that, or tagged."""
    similarity: float | None = None
    no_content: bool = False
    error: ErrorInfo | None = None
    """With `filtered`, a failure that a handler suppressed."""
    attempts: int = 1
    steps: list[StepTrace] = []
    data: list[Any] = []
    """The documents that destinations would get."""


class _Tracing(Processor):
    def __init__(self, runner: Runner, dedup: Deduplicator, max_record_bytes: int) -> None:
        super().__init__(runner, dedup, max_record_bytes, {})
        self.overlaps = True  # Only then has every record a Task to follow.
        self.tracers: dict[int, Tracer] = {}

    def look_ahead(self, backlog: Iterable[Work], held: Container[bytes | None]) -> None:
        if not self.screen or self.runner.window > 1:  # As in a run, where steps then see each tag.
            super().look_ahead(backlog, held)

    def new_task(self, work: Work, index: int, doc: Document) -> Task:
        task = super().new_task(work, index, doc)
        self.tracers[work.batch.offsets[index]] = Tracer(task)
        return task


@dataclass
class TrialSettler(Settler):
    verdicts: dict[int, Verdict] = field(default_factory=dict)
    """By line, of the samples that were no exact duplicates."""
    _lines: dict[str, int] = field(default_factory=dict)
    """By fingerprint, of the delivered ones."""

    def deliver(
        self, work: Work, index: int, docs: list[Document], prepared: Prepared | None = None
    ) -> bool:
        before = copy(self.counts)
        is_settled = super().deliver(work, index, docs, prepared)
        if work.batch.offsets[index] not in self.verdicts:  # Or the router has refused it.
            self._note(work, index, self.counts - before, None)
        return is_settled

    def fail(self, work: Work, index: int, failure: Failure) -> bool:
        before = copy(self.counts)
        is_settled = super().fail(work, index, failure)
        self._note(work, index, self.counts - before, failure.error)
        return is_settled

    def drop(self, work: Work, index: int, match: Match) -> None:
        super().drop(work, index, match)
        line, earlier = work.batch.offsets[index], self._lines[match.fingerprint]
        self.verdicts[line] = Verdict(
            line, "duplicate", earlier, earlier, round(match.similarity, 3), attempts=0
        )

    def _note(self, work: Work, index: int, counted: Counts, error: ErrorInfo | None) -> None:
        line = work.batch.offsets[index]
        verdict = Verdict(line, "unsettled", no_content=bool(counted.no_content), error=error)
        for name in OUTCOMES:
            if getattr(counted, name):
                verdict.outcome = name
        if counted.delivered and (identity := work.own.identities[index]):
            if match := work.matches.get(index):
                verdict.near_duplicate_of = self._lines[match.fingerprint]
                verdict.similarity = round(match.similarity, 3)
            self._lines[identity.hex()] = line
        if tracer := cast(_Tracing, self.processor).tracers.pop(line, None):
            verdict.steps, verdict.attempts = tracer.steps(), tracer.attempts
        for _, outputs in self.router.take():
            verdict.data += [codec.parse(value) for value, *_ in outputs if value]
        self.verdicts[line] = verdict


class TrialLane(Lane):
    """Its runner retries by itself, so no record is left pending and all are settled in order."""

    settler: TrialSettler

    def __init__(self, job: Job, runner: Runner, split: str) -> None:
        runner.chain = _Impatient(job.error_handlers)
        progress = Progress({})
        progress.splits[split] = SplitEntry(1, {})
        places = Places(progress, range(1))
        dedup = Deduplicator(job.dedup, lambda wanted: wanted[:0])
        processor = _Tracing(runner, dedup, int(job.max_record_size))
        if job.dedup and job.dedup.near:
            processor.screen = Screen(Matcher(job.dedup, dedup), ())
        router = Router(job.name, [_Nowhere()], _Nowhere(), encodes=runner.changes_data)
        self.stops: list[str] = []
        settler = TrialSettler(
            Counts(), Measures(), dedup, processor, router, None, self.stops.append
        )
        sidings = Sidings(settler, Waiting(places, None), Retries(processor, places, None))
        super().__init__(
            Admission(places, dedup), sidings, cast(Any, None), 0, lambda: False, lambda: False
        )

    def commit(self, wait: bool = False, is_last: bool = False) -> None:
        """Nothing is written, and the deduplicator keeps all that it has been told."""


class _Silent(ErrorHandler):
    def handle(self, failure: Failure, state: State) -> None:
        pass


class _Impatient(Chain):
    """The job's handlers without their waits, and without those that only write or print."""

    def __init__(self, handlers: Sequence[ErrorHandler]) -> None:
        writers = DirectoryHandler, LoggingHandler, SimpleHandler
        given = handlers or [RetryHandler()]
        super().__init__([_Silent() if isinstance(h, writers) else h for h in given])

    def decide(self, failure: Failure) -> Failure:
        if super().decide(failure).retry_after is not None:
            failure.retry_after = 0
            if failure.attempt >= MOST_ATTEMPTS:
                failure.retry_after = None
                failure.stop = f"a sample was still being retried after {MOST_ATTEMPTS:,} attempts"
        return failure


class _Nowhere(Writer):
    limits = Limits("the destination")

    def write(self, outputs: list[Output], commit: Commit) -> None:
        pass

    def render(self, letter: DeadLetter) -> Output:
        return None, None, None, None, "", 0

    def close(self) -> None:
        pass
