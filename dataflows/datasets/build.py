"""Takes a dataset through validation, indexing and publication.

Each phase is recorded before it begins and can be repeated, so the next run finishes a crashed one.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from headrace.core import secrets
from headrace.core.errors import HeadraceError, RunInterrupted, SourceError
from headrace.core.outcomes import Counts
from headrace.dataflows import supervisor
from headrace.dataflows.datasets import recipe
from headrace.dataflows.datasets.edition import Edition, Pass
from headrace.dataflows.datasets.record import Phase, Publication, Record
from headrace.dataflows.datasets.report import Report
from headrace.dataflows.job import Job
from headrace.dataflows.signals import Signals
from headrace.dataflows.tracker import Summary, Tracker
from headrace.state.lock import lock_folder

log = logging.getLogger(__name__)

_MOST_TRIES = 3
_PROBLEMS_IN_ERROR = 10


class DatasetRejected(HeadraceError):
    """A dataset's invalid rows keep it from being published."""

    report: Report


def run(
    job: Job,
    *,
    workers: int = 1,
    stop: threading.Event | None = None,
    tracker: Tracker | None = None,
    afresh: bool = False,
) -> Summary:
    """The counts are those of the indexing pass."""
    job.check_workers(workers)
    Record.load(job)  # Before a state folder is made for what is no dataset.
    began = time.monotonic()
    with lock_folder(job.state_folder):
        build = _Build(job, workers, stop, tracker)
        # A pass answers signals itself. Between passes there is nothing to drain.
        signals = Signals(threading.Event())
        with suppress(RunInterrupted), signals.answered(), build.recording_faults():
            build.run(afresh)
    build.summary.seconds = time.monotonic() - began
    return build.summary


def reprocess(
    job: Job,
    *,
    workers: int = 1,
    stop: threading.Event | None = None,
    tracker: Tracker | None = None,
) -> Summary:
    """Build and publish the dataset again, changed or not. The old one stays until then."""
    return run(job, workers=workers, stop=stop, tracker=tracker, afresh=True)


class _Build:
    def __init__(
        self, job: Job, workers: int, stop: threading.Event | None, tracker: Tracker | None
    ) -> None:
        self._job, self._workers, self._stop, self._tracker = job, workers, stop, tracker
        self._record = Record.load(job)
        self._recipe = recipe.of(job)
        self.summary = Summary()

    def run(self, afresh: bool) -> None:
        job, record = self._job, self._record
        edition = Edition(job, record.edition) if record.recipe == self._recipe else None
        is_finishing = edition and record.phase == "publishing"
        if edition and is_finishing:
            # Whatever comes next, the destinations must not be left at different editions.
            self._publish(edition)
        if edition and not afresh and self._can_go_on(edition, bool(is_finishing)):
            self._enter(record.phase)
            if record.phase == "published":
                log.info("%s is up to date", job.name)
        else:
            edition = self._begin()
        tries = 1
        while record.phase != "published":
            if record.phase == "publishing":
                self._publish(edition)
            elif not self._pass(
                edition, "validating" if record.phase == "validating" else "indexing"
            ):
                if (tries := tries + 1) > _MOST_TRIES:
                    raise SourceError(
                        f"the source changed while it was read, {_MOST_TRIES} times in a row, so "
                        "nothing was published. Run the job when it is complete."
                    )
                log.warning("The source has changed meanwhile; starting again")
                edition = self._begin()
        self._tidy()
        self.summary.complete = True

    @contextmanager
    def recording_faults(self) -> Iterator[None]:
        try:
            yield
        except HeadraceError as error:
            if not isinstance(error, RunInterrupted | DatasetRejected):
                self._enter(self._record.phase, secrets.redact(str(error)))
            raise

    def _can_go_on(self, edition: Edition, is_just_published: bool) -> bool:
        phase = self._record.phase
        if phase == "rejected" or edition.source_has_changed(phase == "published"):
            return False
        if phase != "published" or is_just_published:
            return True
        return edition.can_compare and edition.is_published()

    def _begin(self) -> Edition:
        edition, record = Edition.new(self._job), self._record
        edition.begin()
        record.edition, record.recipe, record.report = edition.name, self._recipe, Report()
        self._enter("validating")
        self._tidy()
        return edition

    def _pass(self, edition: Edition, which: Pass) -> bool:
        """Returns whether the source has stayed the same."""
        log.info("%s %s", which.capitalize(), self._job.name)
        tracker = None
        if which == "indexing":  # A tracker follows one ledger.
            tracker, self._tracker = self._tracker, None
        summary = supervisor.run(
            edition.job(which), workers=self._workers, drain=True, stop=self._stop, tracker=tracker
        )
        if which == "indexing":
            self.summary = replace(summary, complete=False)
        if not summary.complete:
            raise RunInterrupted
        if edition.source_has_changed():
            return False
        if shortfall := edition.shortfall(which):  # The rows that it lacks would count as gone.
            self._enter("rejected", shortfall)
            self._tidy()
            raise SourceError(f"{self._job.name} was not published: {shortfall}")
        counts, report = edition.outcome(which)
        self._record.counts, self._record.report = counts, report
        if objection := _objection(self._job, counts, report):
            edition.publish_letters(which)
            self._enter("rejected", objection)
            self._tidy()
            where = f"The rows are in {self._job.outputs[-1]}."
            lines = [f"{self._job.name} was not published: {objection} {where}"]
            rejection = DatasetRejected("\n  ".join(lines + report.lines(_PROBLEMS_IN_ERROR)))
            rejection.report, rejection.counts = report, counts
            raise rejection
        self._enter("indexing" if which == "validating" else "publishing")
        return True

    def _publish(self, edition: Edition) -> None:
        edition.publish_letters("indexing")
        edition.publish()
        self._record.published = Publication(edition.name, time.time(), self._record.counts)
        self._enter("published")
        log.info("Published %s", self._job.name)

    def _enter(self, phase: Phase, problem: str | None = None) -> None:
        self._record.phase, self._record.problem = phase, problem
        self._record.save(self._job)

    def _tidy(self) -> None:
        for edition in Edition.all(self._job):
            if edition.name != self._record.edition or self._record.phase == "rejected":
                edition.discard()
            elif self._record.phase == "published":
                edition.discard(but_for_source=True)


def _objection(job: Job, counts: Counts, report: Report) -> str | None:
    invalid, ceiling = counts.dead_lettered, job.failure_ceiling
    if not invalid:
        return None
    if report.passing_faults:
        return f"{report.passing_faults:,} row(s) failed for a passing fault. Run it again."
    found = f"{invalid:,} of {counts.read:,} rows {'is' if invalid == 1 else 'are'} invalid"
    if job.invalid_rows == "block":
        return f"{found}. Mend the source, or set `invalid_rows: skip`."
    if not counts.delivered:
        return f"{found}, and none would be left."
    if ceiling and (
        invalid >= (ceiling.count or counts.read + 1)
        or invalid >= max(ceiling.floor, ceiling.rate * (counts.read - counts.duplicate))
    ):
        return f"{found}, which reaches the failure_ceiling."
    return None
