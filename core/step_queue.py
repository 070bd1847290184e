"""The documents waiting for one step, and the calls that serve them."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from time import perf_counter
from typing import Any, NamedTuple

from headrace.core import pauses
from headrace.core.document import Document
from headrace.core.failure import is_passing
from headrace.core.open_step import OpenStep
from headrace.core.runaways import Runaway, Runaways
from headrace.core.task import Task
from headrace.core.trail import Trail

Answer = asyncio.Future[tuple[Any, float]]
"""What the step returned or raised for a document, and that document's share of the time."""

# How long a batch that is not full waits for more documents.
_LINGER = 0.002
# A step that answers at least this often is only being paced.
_PAUSE_SECONDS = 3.0


class BatchFailed(Exception):
    """A batch call raised, so the document at fault is not known yet."""


class _Request(NamedTuple):
    doc: Document
    task: Task
    answer: Answer


class StepQueue:
    """Keeps a step to its `concurrency`, `batch` and `timeout`. Lives on the event loop."""

    def __init__(
        self, step: OpenStep, loop: asyncio.AbstractEventLoop, trail: Trail | None = None
    ) -> None:
        self.step = step
        self._trail = trail
        self._loop = loop
        self._waiting: deque[_Request] = deque()
        self._servers: set[asyncio.Task[Any]] = set()
        self._threads = _Threads(loop)
        self._limit = f"step {step.name}'s limit"
        self._held_since = 0.0

    @property
    def abandoned(self) -> int:
        return self._threads.abandoned

    def ask(self, doc: Document, task: Task) -> Answer:
        answer: Answer = self._loop.create_future()
        self._waiting.append(_Request(doc, task, answer))
        self._add_server()
        return answer

    def stop(self) -> set[asyncio.Task[Any]]:
        """Drop the waiting documents, and return the calls under way."""
        self._waiting.clear()
        self._threads.close()
        pauses.end(self._limit, None)
        return self._servers

    def _add_server(self) -> None:
        if len(self._servers) < self.step.concurrency:
            self._servers.add(self._loop.create_task(self._serve()))

    async def _serve(self) -> None:
        size = self.step.settings.batch or 1
        try:
            while self._waiting:
                first = self._waiting[0].task
                # A caller with params of its own waits for this one record; no more will come.
                if len(self._waiting) < size and not (first.alone or first.params):
                    await asyncio.sleep(_LINGER)
                if requests := self._take(size):
                    await self._see_through(requests)
        finally:
            self._servers.discard(asyncio.current_task())

    async def _see_through(self, requests: list[_Request]) -> None:
        """Waits fall between calls, so that neither the timeout nor the watchdog counts them."""
        while wait := await self._answer(requests):
            self._held_since = self._held_since or perf_counter()
            if perf_counter() + wait.seconds >= self._held_since + _PAUSE_SECONDS:
                pauses.begin(self._limit, str(wait))
            await asyncio.sleep(wait.seconds)
        if self._held_since:
            self._held_since = 0.0
            pauses.end(self._limit, "has passed")

    def _take(self, size: int) -> list[_Request]:
        taken: list[_Request] = []
        while self._waiting and len(taken) < size:
            if taken:
                first, following = taken[0].task, self._waiting[0].task
                if first.alone or following.alone or first.params != following.params:
                    break
            taken.append(self._waiting.popleft())
        return taken

    async def _answer(self, requests: list[_Request]) -> pauses.Wait | None:
        """Make one call. If the step must wait, the requests stay unanswered."""
        docs = [request.doc for request in requests]
        batched = self.step.settings.batch is not None
        params = self.step.accepted(requests[0].task.params)
        began, trail = perf_counter(), self._trail
        slots = [trail.enter(r.task.place, self.step.number) for r in requests] if trail else []
        try:
            returned = await self._call(
                partial(self.step.call, docs if batched else docs[0], **params)
            )
            if isinstance(returned, Iterator):  # A generator's body runs only now.
                returned = list(returned)
            answers = _one_each(returned, len(docs)) if batched else [returned]
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            server = asyncio.current_task()
            if server and server.cancelling():
                raise
            shared = len(docs) == 1 or is_passing(error)
            answers = [error if shared else BatchFailed() for _ in docs]
        while trail and slots:
            trail.leave(slots.pop())
        if isinstance(answers[0], pauses.Wait):
            return answers[0]
        share = (perf_counter() - began) / len(docs)
        for request, answer in zip(requests, answers, strict=True):
            if not request.answer.done():
                request.answer.set_result((answer, share))
        return None

    async def _call(self, call: Callable[[], Any]) -> Any:
        step, timeout = self.step, self.step.settings.timeout
        if timeout is None:
            if step.is_async:
                return await call()
            return await self._threads.run(call) if step.concurrency > 1 else call()
        try:
            async with asyncio.timeout(timeout) as limit:
                return await (call() if step.is_async else self._threads.run(call))
        except TimeoutError:
            if limit.expired():
                raise TimeoutError(f"no answer within the timeout of {timeout:g} s") from None
            raise


def _one_each(returned: Any, count: int) -> list[Any]:
    answers = [None] * count if returned is None else list(returned)
    if len(answers) != count:
        raise ValueError(f"the step got {count} documents and returned {len(answers)} answers")
    return answers


class _Threads:
    """Threads for plain calls. Unlike an executor's, one that hangs blocks no other, nor exit."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._calls: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None]
        self._calls = SimpleQueue()
        self._started = self._idle = self.abandoned = 0
        self._runaways = Runaways(loop)

    async def run(self, call: Callable[[], Any]) -> Any:
        if self._idle:
            self._idle -= 1
        else:
            self._started += 1
            threading.Thread(target=self._work, name="step", daemon=True).start()
        future = self._loop.create_future()
        self._calls.put((call, future))
        try:
            returned, error = await future
        except asyncio.CancelledError:
            self.abandoned += future.cancelled()
            self._runaways.watch(future)
            raise
        if error:
            raise error
        return returned

    def close(self) -> None:
        for _ in range(self._started):
            self._calls.put(None)

    def _work(self) -> None:
        while item := self._calls.get():
            call, future = item
            ending: tuple[Any, BaseException | None]
            try:
                self._runaways.threads[future] = threading.get_ident()
                ending = call(), None
            except (Exception, SystemExit, Runaway) as error:
                ending = None, error
            del self._runaways.threads[future]
            with suppress(RuntimeError):  # The run ended while the call hung.
                self._loop.call_soon_threadsafe(self._finish, future, ending)

    def _finish(self, future: asyncio.Future[Any], ending: object) -> None:
        self._idle += 1
        if future.cancelled():
            self.abandoned -= 1
        else:
            future.set_result(ending)
