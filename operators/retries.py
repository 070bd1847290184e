"""When each failed record is tried again, and when the error handlers get to judge it."""

import heapq
import itertools
import logging
from collections import deque
from functools import partial
from math import inf
from time import perf_counter

from headrace.core import network, trail
from headrace.core.errors import ErrorInfo, HeadraceError, InvalidRecord
from headrace.core.failure import Failure
from headrace.core.task import Task
from headrace.operators.breaker import Breaker, CircuitBreaker
from headrace.operators.places import Places
from headrace.operators.processor import Processor
from headrace.operators.waiting import Waiting
from headrace.operators.work import Pending

log = logging.getLogger(__name__)

_EVIDENCE_SECONDS = 1.0
"""How long other records have to show whether the step works, before it is tested."""
_LONGEST_REST = 30.0
_WARN_SECONDS = 60.0


class Retries:
    def __init__(
        self,
        processor: Processor,
        places: Places,
        settings: CircuitBreaker | None,
        waiting: Waiting | None = None,
        is_endless: bool = False,
    ) -> None:
        """In a run that `is_endless`, more records can be expected to show whether a step works."""
        self.count = 0
        """Attempts that have been granted after a failure."""
        self._processor, self._places, self._waiting = processor, places, waiting
        self._chain = processor.runner.chain
        self._breaker: Breaker = processor.breaker
        self._uses_breaker, self._is_endless = bool(settings), is_endless
        self._patience = settings.patience if settings else 0
        self._excused_since: dict[Pending, float] = {}
        self._warned_at = -inf
        self._witnesses = 0
        self._due: list[tuple[float, int, Pending, bool]] = []
        """Each with whether its next attempt is its last."""
        self._order = itertools.count()
        self._held_back: deque[Pending] = deque()
        """For as long as there is an outage, or may be one."""
        self._test: tuple[Task, ErrorInfo] | None = None
        self._has_failed_test = self._has_presumed = False

    def judge(self, pending: Pending, failure: Failure) -> bool:
        """Whether the record is to be tried again. If not, the handlers have decided its fate."""
        breaker, failure.attempt = self._breaker, pending.attempts + 1
        if self._uses_breaker and failure.error.passing:
            is_own = breaker.failed(pending, failure.error)
            is_last = self._chain.attempts_left(failure) < 1
            if breaker.outage or (is_last and not is_own):
                failure.cause = None
                self._held_back.append(pending)
                return True
            if is_last and self._is_cut_off(pending, failure):
                failure.cause = None
                return True
        if self._chain.decide(failure).retry_after is None:
            return False
        self.schedule(pending, failure)
        return True

    def schedule(self, pending: Pending, failure: Failure) -> None:
        """Take a failure for which the handlers have granted another attempt."""
        failure.cause = None  # Its traceback holds the whole batch, in a cycle.
        pending.attempts += 1
        if pending not in self._breaker.doubted:
            pending.proven = pending.attempts
            self._places.touch(pending)
        self.count += 1
        due = perf_counter() + (failure.retry_after or 0)
        is_last = self._chain.attempts_left(failure) < 2
        heapq.heappush(self._due, (due, next(self._order), pending, is_last))

    def forget(self, pending: Pending) -> None:
        self._breaker.doubted.pop(pending, None)
        self._excused_since.pop(pending, None)

    def next_due(self, is_idle: bool) -> Pending | None:
        """A record to try now. `is_idle` says that no earlier one is still in the steps."""
        breaker = self._breaker
        if self._test:
            self._read_test(*self._test)
        self.release()
        if breaker.outage:
            return self._probe() if is_idle and not self._test else None
        while self._due and self._due[0][0] <= perf_counter():
            *_, pending, is_last = heapq.heappop(self._due)
            if not (is_last and pending in breaker.doubted):
                return pending
            self._held_back.append(pending)
        if self._held_back and not self._test:
            error, failed_at = breaker.doubted[self._held_back[0]]
            if perf_counter() > failed_at + _EVIDENCE_SECONDS:
                self._begin_test(error)
        return None

    def release(self) -> None:
        """Take up what the breaker has found out."""
        breaker = self._breaker
        if breaker.cleared is None:
            return
        for pending in breaker.cleared:
            self._places.touch(pending)
        breaker.cleared = None
        if not breaker.outage:
            self._has_failed_test = False
            for pending in self._held_back:
                # One that is still in doubt comes straight back.
                heapq.heappush(self._due, (0, next(self._order), pending, True))
            self._held_back.clear()

    def _is_cut_off(self, pending: Pending, failure: Failure) -> bool:
        """Whether it lacks a server that other records do without. If so, it starts afresh."""
        if not (failure.cause and network.is_cut_off(failure.cause, _value(pending))):
            return False
        return self._excuse(pending, failure.error)

    def _excuse(self, pending: Pending, error: ErrorInfo) -> bool:
        """Give a record its attempts back, after a rest. False once the patience is used up."""
        now = perf_counter()
        waited = now - self._excused_since.setdefault(pending, now)
        if waited >= self._patience:
            return False
        if now > self._warned_at + _WARN_SECONDS:
            self._warned_at, said = now, "%d record(s) wait up to %.0f s for a likely outage in %s"
            log.warning(said, len(self._excused_since), self._patience, error)
        pending.attempts = pending.proven = 0
        self._places.touch(pending)
        rest = min(max(waited / 4, _EVIDENCE_SECONDS), _LONGEST_REST)
        heapq.heappush(self._due, (now + rest, next(self._order), pending, False))
        return True

    def _probe(self) -> Pending | None:
        breaker = self._breaker
        if not (breaker.outage and breaker.begin_probe()):
            return None
        if not (self._held_back or self._due):  # They have all failed for good.
            breaker.succeeded([breaker.outage.step], perf_counter())
        elif self._has_failed_test:
            self._begin_test(breaker.outage)
        if self._held_back:
            return self._held_back.popleft()
        return heapq.heappop(self._due)[2] if self._due else None

    def _begin_test(self, error: ErrorInfo) -> None:
        """With no other traffic to go by, ask the step itself whether it works."""
        step = next(step for step in self._processor.runner.steps if step.name == error.step)
        try:
            step.settings.check()
        except HeadraceError:
            self._conclude(error, works=False)
            return
        if task := self._processor.repeat_last_delivered() or self._call_witness():
            self._test = task, error
        else:
            self._conclude(error, works=None)

    def _call_witness(self) -> Task | None:
        """Run one of the records that wait behind the failed ones, each in its turn."""
        failed = set(map(_value, self._breaker.doubted)) | {b""}
        queues = self._waiting.held.values() if self._waiting else ()
        behind = [each for queue in queues for each in queue if _value(each) not in failed]
        if not behind:
            return None
        witness, self._witnesses = behind[self._witnesses % len(behind)], self._witnesses + 1
        restore = partial(self._processor.restore, witness.work, witness.index)
        place = trail.split_number(witness.work.batch.split), witness.offset
        try:
            task = Task(restore(), restore, place=place)
        except InvalidRecord:
            return None
        self._processor.runner.start([task])
        return task

    def _read_test(self, task: Task, error: ErrorInfo) -> None:
        if (outcome := self._processor.runner.wait(task, 0)) is not None:
            self._test = None
            if isinstance(outcome, Failure) and outcome.error.passing:
                self._conclude(error, works=False)
            else:
                self._conclude(error, error.step in task.steps or None, task.began)

    def _conclude(self, error: ErrorInfo, works: bool | None, began: float | None = None) -> None:
        if works is None:
            # Without evidence, one record is at fault. Several, even in turn, are an outage.
            strangers = sum(not pending.is_at_fault for pending in self._breaker.doubted)
            works = not strangers or (strangers == 1 and not self._has_presumed)
            if works and strangers and self._awaits_evidence(error):
                return
            self._has_presumed |= works and strangers > 0
        if works:
            self._breaker.succeeded([error.step], began or perf_counter())
        elif self._breaker.doubted:
            self._has_failed_test = True
            self._breaker.open(error)

    def _awaits_evidence(self, error: ErrorInfo) -> bool:
        """A lone record that keeps no other waiting can wait for the next one to come."""
        if not (self._is_endless and self._waiting and self._held_back) or self._breaker.outage:
            return False
        pending = self._held_back[0]
        if any(len(self._waiting.held[claim]) > 1 for claim in pending.claims):
            return False
        if is_excused := self._excuse(pending, error):
            self._held_back.popleft()
        return is_excused


def _value(pending: Pending) -> bytes:
    return pending.work.batch.values[pending.index] or b""
