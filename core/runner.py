"""Runs records through the steps. Jobs, scripts and operators all come here."""

import asyncio
import heapq
import inspect
import itertools
import logging
import time
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter
from typing import Self

from headrace.core.document import Document
from headrace.core.failure import Failure, Original, describe
from headrace.core.handlers import Chain, ErrorHandler
from headrace.core.open_step import OpenStep, StepFailed
from headrace.core.overlap import Overlap
from headrace.core.step import Step, step_names
from headrace.core.task import Task
from headrace.core.timing import Samples, Timings
from headrace.core.trail import STEP, Trail

log = logging.getLogger(__name__)

_MAX_SAMPLES = 10_000


class Runner:
    """An opened pipeline: `start` tasks, up to `window` of them, and `wait` for each in turn.

    If every step is a plain function of one document, all runs on the caller's thread. Otherwise
    records overlap on an event loop in a thread of its own. One thread may use a runner at a time.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        handlers: Sequence[ErrorHandler] = (),
        concurrency: int = 1,
        trail: Trail | None = None,
        judges: bool = True,
        folder: Path | None = None,
    ) -> None:
        """`concurrency` applies to the steps that do not set their own. Unless the runner
        `judges`, a failure is the task's outcome, and the handlers are the caller's to ask.
        `folder` is where steps may keep files."""
        self.trail = trail or Trail()
        self._judges = judges
        self.chain = Chain(handlers)
        self.steps: list[OpenStep] = []
        self._samples = Samples()
        self._retries: list[tuple[float, int, Task]] = []
        self._failed = 0
        self._order = itertools.count()
        self._overlap: Overlap | None = None
        try:
            for number, (name, step) in enumerate(zip(step_names(steps), steps, strict=True), 1):
                if step.enabled:
                    self.steps.append(
                        OpenStep(name, step, self._samples, concurrency, number, folder)
                    )
        except BaseException:
            self.close()
            raise
        self._totals = self._samples.of("total")
        self._add_total = self._totals.append
        if not all(step.is_direct for step in self.steps):
            self._overlap = Overlap(self.steps, self._judge, self._add_total, trail)
        self.changes_data = any(step.settings.changes_data for step in self.steps)
        self.window = self._overlap.window if self._overlap else 1
        """How many unfinished tasks keep every step busy. At 1, `attempt` may be used."""

    def attempt(self, doc: Document, task: Task | None = None) -> list[Document]:
        """One try on this thread, which needs no Task. Give a StepFailed to `recover`."""
        docs, cells = [doc], self.trail.cells
        began = last = perf_counter()
        for step in self.steps:
            left = []
            cells[STEP] = step.number
            for doc in docs:
                try:
                    if task is not None and task.params:
                        answer = step.call(doc, **step.accepted(task.params))
                    else:
                        answer = step.call(doc)
                except (Exception, SystemExit) as error:
                    answer = error
                try:
                    if answer is None:
                        left.append(doc)
                    else:
                        left += step.documents(doc, answer)
                finally:
                    # An exception holds this frame and its callers'. With this reference back,
                    # a whole batch would wait for the garbage collector.
                    answer = None
                    now = perf_counter()
                    step.add_time(now - last)
                    if task is not None or doc.notes is not None:
                        step.collect(doc, now - last, task)
                    last = now
            if task is not None and task.after_step and docs:
                task.after_step(step.name, left)
                last = perf_counter()
            docs = left
        cells[STEP] = 0
        self._add_total(last - began)
        return docs

    def failure(self, failed: StepFailed, original: Original, attempt: int = 1) -> Failure:
        """What a failed attempt comes to, before any handler has seen it."""
        self.trail.cells[STEP] = 0
        self._failed += 1
        info = describe(failed.error, "step", failed.step.name)
        return Failure(original, info, attempt, failed.step.settings.retry, failed.error)

    def recover(self, task: Task, failed: StepFailed) -> None:
        """Let the handlers settle a failed attempt, or schedule another."""
        if (delay := self._judge(task, failed)) is not None:
            heapq.heappush(self._retries, (time.monotonic() + delay, next(self._order), task))

    def start(self, tasks: Sequence[Task]) -> None:
        if self._overlap:
            self._overlap.start(tasks)
            return
        for task in tasks:
            self.trail.mark(task.place)
            task.began = perf_counter()
            try:
                task.outcome = self.attempt(task.document, task)
            except StepFailed as failed:
                self.recover(task, failed)

    def wait(self, task: Task, timeout: float = float("inf")) -> list[Document] | Failure | None:
        """The outcome of a started task, or None if there is none within `timeout` seconds."""
        if self._overlap:
            self._overlap.wait(task, timeout)
            return task.outcome
        deadline = time.monotonic() + timeout
        while task.outcome is None:
            due = self._retries[0][0]
            time.sleep(max(0.0, min(due, deadline) - time.monotonic()))
            if due > deadline:
                break
            self.start([heapq.heappop(self._retries)[2]])
        return task.outcome

    @property
    def abandoned(self) -> int:
        """Calls that ran out of time and are still running. Only a new process is rid of them."""
        return self._overlap.abandoned if self._overlap else 0

    def timings(self) -> Timings:
        """Everything timed so far."""
        timings = self._samples.summarise()
        return timings if self.steps else Timings()

    def tidy(self) -> None:
        """Bounds the memory that timing takes, for callers that seldom ask for `timings`."""
        if len(self._totals) + self._failed > _MAX_SAMPLES:
            self._failed = 0
            self._samples.summarise()

    def close(self) -> None:
        """Abandon unfinished tasks and close the steps."""
        if self._overlap:
            self._overlap.cancel()
        finish = self._overlap.run if self._overlap else asyncio.run
        while self.steps:
            step = self.steps.pop()
            try:
                if inspect.iscoroutine(closing := step.close()):
                    finish(closing)
            except Exception as error:
                log.error("Could not close %s", describe(error, step=step.name))
        if self._overlap:
            self._overlap.close()
            self._overlap = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _judge(self, task: Task, failed: StepFailed) -> float | None:
        """Give the task its outcome, or ready it for another attempt and say how soon."""
        failure = self.failure(failed, task.restore(), task.attempt)
        if self._judges:
            self.chain.decide(failure)
        if failure.retry_after is None:
            task.outcome = failure
        else:
            task.attempt += 1
            task.again()
        return failure.retry_after
