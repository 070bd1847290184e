"""Gets each record's outcome from the steps, starting slow ones early."""

import time
from collections import deque
from collections.abc import Container, Iterable, Mapping
from functools import partial

from headrace.core import codec, trail
from headrace.core.document import Document
from headrace.core.errors import ErrorInfo, InvalidRecord, Skip, Stage, StepError
from headrace.core.failure import Failure, describe
from headrace.core.open_step import StepFailed
from headrace.core.runner import Runner
from headrace.core.task import Task
from headrace.operators.breaker import Breaker
from headrace.operators.deduplicator import Deduplicator
from headrace.operators.screen import Screen
from headrace.operators.work import Work

Outcome = list[Document] | Failure


class Processor:
    def __init__(
        self,
        runner: Runner,
        dedup: Deduplicator,
        max_record_bytes: int,
        condemned: Mapping[tuple[str, int], ErrorInfo],
    ) -> None:
        """`condemned` are the records that killed a worker, or whose output the broker refused."""
        self.runner = runner
        self.overlaps = runner.window > 1
        self.breaker = Breaker()
        self.last_delivered: tuple[Work, int] | None = None
        self.screen: Screen | None = None
        self._dedup = dedup
        self._max_bytes = max_record_bytes
        self._condemned = condemned
        self._poison: dict[bytes | None, ErrorInfo] = {}
        self._cells = runner.trail.cells
        self._started = 0
        self._behind: dict[bytes, deque[tuple[Work, int]]] = {}
        """For each claim that a started record holds, the records that wait for its outcome."""

    def turn_to(self, work: Work) -> None:
        """Call before asking for the outcomes of another batch."""
        self._cells[trail.SPLIT] = trail.split_number(work.batch.split)

    def outcome(self, work: Work, index: int, deadline: float) -> Outcome | None:
        """None if there is none by the deadline; ask again later. Then call `done` if the record
        has a task. A step's failure comes undecided, unless the runner judges that task."""
        task = work.tasks.get(index)
        if task is None:
            doc: Document | Outcome | None = work.docs[index]
            if doc is None or self.overlaps or self._condemned:
                doc = self._document(work, index)
            if not isinstance(doc, Document):
                return doc
            if self.overlaps or self.breaker.is_watching:
                if not self.breaker.admit():
                    return None
                self.runner.start([task := self.new_task(work, index, doc)])
            elif not self.runner.steps:
                return [doc]
            else:
                self._cells[trail.OFFSET] = work.batch.offsets[index]
                try:
                    return self.runner.attempt(doc)
                except StepFailed as failed:
                    return self.runner.failure(failed, partial(self.restore, work, index))
        return self.runner.wait(task, deadline - time.monotonic())

    def start(self, work: Work, index: int) -> None:
        """Start a pending record, whatever the breaker says."""
        ready: list[Task] = []
        self._prepare(work, index, ready)
        self.runner.start(ready)

    def repeat_last_delivered(self) -> Task | None:
        """Run a record that is known to be good, to see whether the steps still work."""
        if self.last_delivered is None:
            return None
        restore = partial(self.restore, *self.last_delivered)
        self.runner.start([task := Task(restore(), restore)])
        return task

    def reject(
        self, work: Work, index: int, error: Exception, stage: Stage, step: str | None = None
    ) -> Failure:
        """Put a failure that no retry can mend to the error handlers."""
        try:
            doc = self.restore(work, index)
        except InvalidRecord:
            doc = work.batch.document(index, {})
        failure = Failure(doc, describe(error, stage, step), cause=error)
        if self.runner.chain.decide(failure).retry_after is not None:
            failure.retry_after, failure.dead_letter = None, True
        return failure

    def restore(self, work: Work, index: int) -> Document:
        """The record as it was before any step."""
        value = work.batch.values[index] or b""
        return work.document(index, codec.decode(value, self._max_bytes))

    def look_ahead(self, backlog: Iterable[Work], held: Container[bytes | None]) -> None:
        """Start the next records that are likely to need the steps. `held` are claims that wait."""
        if self._started > self.runner.window * 3 // 4 or self.breaker.outage:
            return  # Starting several at once is cheaper, and fills batches.
        ready: list[Task] = []
        for work in backlog:
            if work.is_suspect:
                break  # It runs alone, so that another death is its doing.
            count = len(work.docs)
            while work.offered < count and self._started < self.runner.window:
                if work.own.claim(work.offered) not in held:
                    self._offer(work, work.offered, ready)
                work.offered += 1
            if self._started >= self.runner.window:
                break
        self.runner.start(ready)

    def done(self, work: Work, index: int, is_settled: bool) -> None:
        """Let go of a record's task. Once it is settled, the next that waited for it can start."""
        task = work.tasks.pop(index)
        self._started -= 1
        if self.breaker.is_watching and task.outcome is not None:
            failed = task.outcome.error.step if isinstance(task.outcome, Failure) else None
            self.breaker.succeeded(task.steps.keys() - {failed}, task.began)
        claim = work.own.claim(index)
        waiting = self._behind.pop(claim, None) if claim else None
        if claim and waiting and is_settled and not self.breaker.outage:
            ready: list[Task] = []
            while waiting and claim not in self._behind:
                self._offer(*waiting.popleft(), ready)
            if waiting:
                self._behind[claim] = waiting
            self.runner.start(ready)

    def hand_over(self, work: Work, index: int, single: Work) -> None:
        """A record that has been started must wait its turn. Its task goes with it."""
        task = single.tasks[0] = work.tasks.pop(index)
        task.restore = partial(self.restore, single, 0)
        self._started -= 1  # Or waiting records would use up the window.
        self._behind.pop(work.own.claim(index) or b"", None)

    def take_back(self, single: Work) -> None:
        self._started += len(single.tasks)

    def _offer(self, work: Work, index: int, ready: list[Task]) -> None:
        claim = work.own.claim(index)
        if claim in self._behind:
            self._behind[claim].append((work, index))
            return
        self._dedup.load(work.candidates)
        if index < work.passed or index in work.tasks:
            return
        if self._dedup.is_copy(work.candidates, index):
            return
        if not (self.screen and self.screen.judge(work, index)):
            self._prepare(work, index, ready)
            if claim:
                self._behind[claim] = deque()

    def _prepare(self, work: Work, index: int, ready: list[Task]) -> None:
        doc = self._document(work, index)
        if isinstance(doc, Document):
            ready.append(self.new_task(work, index, doc))
        else:
            self.new_task(work, index, Document({})).outcome = doc

    def new_task(self, work: Work, index: int, doc: Document) -> Task:
        """Every task is made here, so a subclass may follow it."""
        self._started += 1
        place = trail.split_number(work.batch.split), work.batch.offsets[index]
        task = work.tasks[index] = Task(doc, partial(self.restore, work, index), place=place)
        return task

    def _document(self, work: Work, index: int) -> Document | Outcome:
        """The document for the steps, or the outcome of a record that does not go to them."""
        batch = work.batch
        value, offset = batch.values[index], batch.offsets[index]
        if self._condemned and (
            info := self._condemned.get((batch.split, offset)) or self._poison.get(value)
        ):
            if info.stage == "step":
                self._poison[value] = info  # Its copies need not kill a worker each.
            return self.reject(work, index, StepError(info), info.stage, info.step)
        if (doc := work.docs[index]) is not None:
            return doc
        if fault := batch.faults.get(offset):
            return [] if isinstance(fault, Skip) else self.reject(work, index, fault, "decode")
        if value is None:
            return [batch.document(index, {})]
        try:
            # A record that has a fingerprint has passed the checks already.
            if work.own.identities[index]:
                return work.document(index, codec.parse(value))
            return self.restore(work, index)
        except InvalidRecord as error:
            return self.reject(work, index, error, "decode")
