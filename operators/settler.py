"""Gives a record its outcome: routes it, remembers it and counts it."""

from collections.abc import Callable
from dataclasses import dataclass

from headrace.core.batch import Batch
from headrace.core.document import Document
from headrace.core.failure import Failure
from headrace.core.outcomes import Counts
from headrace.operators.ceiling import Ceiling
from headrace.operators.deduplicator import Deduplicator
from headrace.operators.matcher import Match, Matcher
from headrace.operators.measures import Measures
from headrace.operators.processor import Processor
from headrace.operators.router import Prepared, Router, Undeliverable
from headrace.operators.versions import Superseded
from headrace.operators.work import Work


@dataclass
class Settler:
    """Methods return whether the record is settled: it is not if the run was stopped at it."""

    counts: Counts
    measures: Measures
    dedup: Deduplicator
    processor: Processor
    router: Router
    ceiling: Ceiling | None
    on_halt: Callable[[str], None]
    """Told why, when an error handler or the ceiling stops the lane."""
    is_halted: bool = False

    def deliver(
        self, work: Work, index: int, docs: list[Document], prepared: Prepared | None = None
    ) -> bool:
        """No documents means filtered. With `prepared`, they have been through the router."""
        counts, batch = self.counts, work.batch
        if not docs:
            counts.read += 1
            counts.filtered += 1
            if batch.faults:
                counts.superseded += isinstance(batch.faults.get(batch.offsets[index]), Superseded)
            return True
        try:
            if prepared is None:
                self.router.deliver(work, index, docs)
            else:
                self.router.accept(prepared)
        except Undeliverable as error:
            return self.fail(work, index, self.processor.reject(work, index, error, error.stage))

        self.dedup.remember(work.candidates, index)
        is_new = True
        if work.own is not work.candidates:
            self.dedup.load(work.own)
            if is_new := not self.dedup.is_copy(work.own, index):
                self.dedup.remember(work.own, index)
        if screen := self.processor.screen:
            self._note_signature(screen.matcher, work, index, is_new)
        counts.read += 1
        if batch.values[index] is not None:
            self.processor.last_delivered = work, index
        elif not self.router.takes_tombstones:
            counts.filtered += 1
            return True
        counts.delivered += 1
        if index in work.no_content:
            counts.no_content += 1
        return True

    def drop_if_near(self, work: Work, index: int, docs: list[Document] | None = None) -> bool:
        """Otherwise the record may get a tag. `docs` are what the steps left, if they have run."""
        assert self.processor.screen
        if match := self.processor.screen.judge(work, index, docs):
            self.drop(work, index, match)
        return match is not None

    def drop(self, work: Work, index: int, match: Match) -> None:
        self.router.duplicate(work, index, match)
        self.counts.read += 1
        self.counts.duplicate += 1
        self.counts.near_dropped += 1

    def fail(self, work: Work, index: int, failure: Failure) -> bool:
        """Takes a failure whose fate is decided."""
        counts, stop, batch = self.counts, failure.stop, work.batch
        failure.cause = None  # Its traceback holds the whole batch, in a cycle.
        if failure.dead_letter:
            self.router.dead_letter(batch, index, failure)
            counts.read += 1
            counts.dead_lettered += 1
            self.measures.count_letter(failure.error)
            # A letter that fails again is no news.
            if self.ceiling and not (batch.origins and batch.origin(index).redrives):
                stop = stop or self.ceiling.note(failure.error)
        elif failure.suppressed:
            counts.read += 1
            counts.filtered += 1
            counts.suppressed += 1
        if stop and not self.is_halted:
            self.is_halted = True
            self.on_halt(stop)
        return failure.dead_letter or failure.suppressed

    def tally(self, batch: Batch, index: int, settled: int, copies: int) -> None:
        """After settling some records of a batch, from `index` on. `copies` were duplicates."""
        self.counts.read += copies
        self.counts.duplicate += copies
        if batch.replay:
            self.counts.replayed += settled
        elif batch.comes_again:
            self.counts.redriven += settled
        elif settled:
            self.measures.count_settled(batch.timestamps[index] or batch.read_at, settled)

    def _note_signature(self, matcher: Matcher, work: Work, index: int, is_new: bool) -> None:
        if is_new:
            matcher.remember(work.own, index)
        if index in work.matches:
            self.counts.near_tagged += 1
        elif not work.own.signature(index):
            has_content = work.batch.values[index] is not None and index not in work.no_content
            self.counts.too_short += has_content
