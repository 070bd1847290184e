"""A step that has been set up, and the rules for reading its answers."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from headrace.core.document import Document
from headrace.core.errors import HeadraceError, Skip, StepError
from headrace.core.failure import describe
from headrace.core.step import Step
from headrace.core.task import StepResult, Task
from headrace.core.timing import Samples


class StepFailed(Exception):
    """Carries a step's exception to the runner, with the step that raised it."""

    def __init__(self, step: "OpenStep", error: BaseException) -> None:
        self.step = step
        self.error = error


class OpenStep:
    def __init__(
        self,
        name: str,
        settings: Step,
        samples: Samples,
        concurrency: int = 1,
        number: int = 1,
        folder: Path | None = None,
    ) -> None:
        try:
            self.call: Callable[..., Any] = settings.open_in(folder, name)
        except HeadraceError:
            raise
        except Exception as error:
            raise StepError(describe(error, step=f"{name} (setting up)")) from error
        self.name = name
        self.number = number
        """Its place in the list of steps, from 1."""
        self.settings = settings
        self.concurrency = settings.concurrency or concurrency
        self.is_async = inspect.iscoroutinefunction(self.call) or inspect.iscoroutinefunction(
            type(self.call).__call__
        )
        self.is_direct = not (
            self.is_async or self.concurrency > 1 or settings.timeout or settings.batch
        )
        """A plain call for each document is all that it needs."""
        self.add_time = samples.of(name).append
        self._samples = samples

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.call).parameters.values())[1:]

    def accepted(self, params: Mapping[str, Any] | None) -> dict[str, Any]:
        """Those of a caller's params that this step takes."""
        if not params:
            return {}
        if any(p.kind is p.VAR_KEYWORD for p in self._parameters):
            return dict(params)
        return {p.name: params[p.name] for p in self._parameters if p.name in params}

    def documents(self, doc: Document, answer: Any) -> list[Document]:
        """What is left of `doc` after the step returned or raised `answer`. Raises StepFailed."""
        if answer is None or answer is doc:
            return [doc]
        if isinstance(answer, Skip):
            return []
        if isinstance(answer, BaseException):
            raise StepFailed(self, answer)
        try:
            several = isinstance(answer, list | tuple | Iterator)
            return [_successor(doc, item) for item in (answer if several else [answer])]
        except Skip:  # A generator's body runs only now.
            return []
        except Exception as error:
            raise StepFailed(self, error) from None

    def collect(self, doc: Document, seconds: float, task: Task | None) -> None:
        """Take what the step recorded on the document."""
        notes, doc.notes = doc.notes, None
        if notes:
            for name, elapsed in notes.seconds.items():
                self._samples.of(f"{self.name}:{name}").append(elapsed)
        if task is not None:
            if (result := task.steps.get(self.name)) is None:
                result = task.steps[self.name] = StepResult(self.name)
            result.seconds += seconds
            if notes:
                result.result.update(notes.result)
                for name, elapsed in notes.seconds.items():
                    result.stopwatches[name] = result.stopwatches.get(name, 0.0) + elapsed

    def close(self) -> Any:
        """Returns an awaitable if the step closes asynchronously."""
        close = getattr(self.call, "aclose", None) or getattr(self.call, "close", None)
        return close() if close else None


def _successor(parent: Document, item: object) -> Document:
    """A returned document takes from its parent whatever of the envelope it has not set."""
    if item is parent:
        return parent
    child = Document(item) if isinstance(item, dict) else item
    if not isinstance(child, Document):
        if inspect.iscoroutine(child):
            child.close()
        kind = type(item).__name__
        raise TypeError(f"the step returned a {kind}; return None, a document or a list of them")
    if child.offset is None:
        child.topic, child.partition, child.offset = parent.topic, parent.partition, parent.offset
        child.key = parent.key if child.key is None else child.key
        child.headers = child.headers or list(parent.headers)
        child.timestamp = parent.timestamp if child.timestamp is None else child.timestamp
    return child
