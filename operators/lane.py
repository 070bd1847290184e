"""A lane: deduplicates, processes, routes and commits the records of some shards.

The four are one operator because a verdict depends on an earlier delivery, and a dataflow has no
way back.
"""

import time
from collections import deque
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from time import monotonic

from headrace.core import pauses
from headrace.operators.admission import Admission
from headrace.operators.committer import Checkpoint, Committer
from headrace.operators.fingerprinter import Marked
from headrace.operators.measures import Measures
from headrace.operators.sidings import Sidings
from headrace.operators.work import Work

MAX_BACKLOG_BYTES = 32 * 1024 * 1024
MAX_UNCOMMITTED_BYTES = 64 * 1024 * 1024
_SLICE_SECONDS = 0.02
# Waiting for steps that overlap is brief, since nothing is read meanwhile.
_WAIT_SECONDS = 0.003
# Duplicates take no place in the steps, and may come in long stretches.
_WINDOWS_AHEAD = 10


@dataclass
class Lane:
    admission: Admission
    sidings: Sidings
    committer: Committer
    interval: float
    is_stopping: Callable[[], bool]
    """Once it is, records that wait for a retry are left pending for the next run."""
    must_stop: Callable[[], bool]
    """Asked between slices of work. What is unsettled then is read again by the next run."""
    backlog: deque[Work] = field(default_factory=deque)
    beats: int = 0
    """Rises for as long as the lane is alive, idle or not."""

    _committed_at: float = field(default_factory=monotonic)
    _attended_at: float = 0.0
    _before_suspect: Work | None = None

    def __post_init__(self) -> None:
        self.settler = self.sidings.settler
        self.processor = self.settler.processor

    @property
    def is_busy(self) -> bool:
        """Whether there is something to finish before the lane ends."""
        if self.settler.is_halted or self.must_stop():
            return False
        if self.is_stopping():
            return self._can_go_on or self.sidings.is_under_way
        return bool(self.backlog or self.sidings.waiting.count)

    @property
    def rest(self) -> float:
        """How long it is until `work` is worth calling again."""
        if self._can_go_on:
            return 0
        return _WAIT_SECONDS if self.sidings.is_under_way else _SLICE_SECONDS

    def admit(self, marked: Marked) -> None:
        for work in self.admission.works(marked, self._is_unsettled):
            self.backlog.append(work)
        if len(self.backlog) == 1 and not self.processor.overlaps:
            self.work()  # While its documents are still in the processor's cache.

    def work(self, is_reading: bool = True) -> None:
        """Settle records for a short while, committing if the epoch has run long."""
        self.beats += 1
        seconds = _WAIT_SECONDS if is_reading and self.processor.overlaps else _SLICE_SECONDS
        backlog, sidings = self.backlog, self.sidings
        if self._should_attend:
            self._attended_at = monotonic()
            sidings.attend(self._attended_at + seconds)
        deadline = monotonic() + seconds
        while self._can_go_on and self.is_busy:
            if backlog[0].is_suspect and not self._is_trying_suspect:
                self._before_suspect = backlog[0]
                self.commit(wait=True)  # The worker may be about to die.
            if not self._go_through(backlog[0], deadline):
                break
            # Freed while they are in the processor's cache, whoever still holds the batch.
            docs = backlog.popleft().docs
            docs[:] = [None] * len(docs)
        if sidings.indexer:
            sidings.indexer.flush()
        overdue = monotonic() - self._committed_at > 2 * self.interval
        if overdue or self.settler.router.held_bytes > MAX_UNCOMMITTED_BYTES:
            self.commit()

    def end_epoch(self) -> None:
        """Work until the backlog is no more than the steps need to stay busy; commit if due.

        No source reads meanwhile, which is how an outage or a full lane pauses the job.
        """
        while self.is_busy and (
            sum(len(work.docs) - work.passed for work in self.backlog)
            > (_WINDOWS_AHEAD * self.processor.runner.window if self.processor.overlaps else 0)
            or sum(work.size for work in self.backlog) > MAX_BACKLOG_BYTES
        ):
            self._work_or_rest()
        if monotonic() - self._committed_at > 0.9 * self.interval:
            self.commit()

    def finish(self) -> None:
        while self.is_busy:
            self._work_or_rest()
        self.commit(is_last=True)

    def commit(self, wait: bool = False, is_last: bool = False) -> None:
        settler, horizon = self.settler, self.admission.horizon
        self.sidings.retries.release()
        measures, settler.measures = settler.measures, Measures()
        measures.retries, self.sidings.retries.count = self.sidings.retries.count, 0
        checkpoint = Checkpoint(
            copy(settler.counts),
            self.admission.places.take(),
            self.processor.runner.timings(),
            measures,
            [] if is_last else pauses.current(),
        )
        owed, delivered = settler.router.take(), settler.dedup.take()
        signed = self.processor.screen.matcher.take() if self.processor.screen else None
        now = horizon.now() if horizon else None
        self.committer.commit(checkpoint, owed, delivered, now, signed)
        if wait:
            self.committer.wait()
        self._committed_at = monotonic()

    @property
    def _can_go_on(self) -> bool:
        if not self.backlog or self.sidings.is_full:
            return False
        head = self.backlog[0]
        return head.passed in head.tasks or self.processor.breaker.lets_through

    @property
    def _should_attend(self) -> bool:
        if not (self.sidings.waiting.count or self.processor.breaker.outage):
            return False
        # Retries are much cheaper together than one by one between batches.
        is_due = self.sidings.is_under_way or monotonic() >= self._attended_at + _SLICE_SECONDS
        return is_due and self.is_busy and not self._is_trying_suspect

    @property
    def _is_trying_suspect(self) -> bool:
        return bool(self.backlog) and self.backlog[0] is self._before_suspect and self._can_go_on

    def _work_or_rest(self) -> None:
        if seconds := self.rest:
            time.sleep(seconds)
        self.work(is_reading=False)

    def _is_unsettled(self, claim: bytes | None) -> bool:
        unsettled = (work.own for work in self.backlog if not work.batch.replay)
        return claim in self.sidings.waiting.held or any(claim in c.claims() for c in unsettled)

    def _go_through(self, work: Work, deadline: float) -> bool:
        """Settle records in order, or leave them pending. Returns whether the batch is done."""
        processor, settler, sidings = self.processor, self.settler, self.sidings
        settler.dedup.load(candidates := work.candidates)
        processor.turn_to(work)
        is_copy, outcome_of, deliver = settler.dedup.is_copy, processor.outcome, settler.deliver
        overlaps, tasks, is_direct = processor.overlaps, work.tasks, sidings.indexer is None
        held, claims = sidings.waiting.held, work.own.claims()
        screens, notes_copies = bool(processor.screen), bool(settler.router.duplicates)
        keys = sidings.waiting.keys(work)
        start, stop, copies, waiting = work.passed, len(work.docs), 0, sidings.waiting.count

        for index in range(start, stop):
            if overlaps:
                work.passed = index
                processor.look_ahead(self.backlog, held)
            if held and (claims[index] in held or keys[index] in held):
                sidings.queue(work, index)
                is_blocked = sidings.is_full
            elif is_copy(candidates, index):
                copies += 1
                if notes_copies:
                    settler.router.duplicate(work, index)
                if index in tasks:
                    processor.done(work, index, is_settled=True)
                continue
            elif screens and settler.drop_if_near(work, index):
                if index in tasks:
                    processor.done(work, index, is_settled=True)
                is_blocked = False
            elif (outcome := outcome_of(work, index, deadline)) is None:
                stop = index
                break
            else:
                if is_direct and type(outcome) is list and index not in tasks:
                    is_passed, is_blocked = deliver(work, index, outcome), False
                else:
                    is_passed, is_blocked = sidings.take(work, index, outcome), sidings.is_full
                if not is_passed:
                    stop = index
                    break
            if is_blocked or monotonic() > deadline or settler.is_halted:
                stop = index + 1
                break

        work.passed = stop
        settler.tally(work.batch, start, stop - start - (sidings.waiting.count - waiting), copies)
        self.admission.places.advance(work.batch, start, stop)
        return stop == len(work.docs)
