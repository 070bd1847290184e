"""What each step did to one sample."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import UNSET, Struct

from headrace.core import codec
from headrace.core.document import Document
from headrace.core.task import Task


class Change(Struct):
    """An added field has no `before`, and a removed one no `after`."""

    field: str
    before: Any = UNSET
    after: Any = UNSET


class StepTrace(Struct):
    name: str
    changes: list[list[Change]]
    """For each document that the step left."""
    labels: dict[str, list[Any]]
    """Those that the step added."""
    result: dict[str, Any] = {}


class Tracer:
    """Follows a task. Only its last attempt is kept."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._original = _view(task.document)
        self._restart()
        task.after_step = self._after_step

    @property
    def attempts(self) -> int:
        return self._task.attempt

    def steps(self) -> list[StepTrace]:
        results = self._task.steps
        traces = self._traces if results is self._attempt else []
        for trace in traces:
            trace.result = plain(results[trace.name].result)
        return traces

    def _restart(self) -> None:
        self._attempt = self._task.steps  # Each attempt has a new one.
        self._traces: list[StepTrace] = []
        self._views = [self._original]
        self._labels: list[tuple[str, Any]] = []

    def _after_step(self, name: str, docs: list[Document]) -> None:
        if self._task.steps is not self._attempt:
            self._restart()
        views = [_view(doc) for doc in docs]
        # Where their number changed, which came from which is not known.
        befores = self._views if len(self._views) == len(views) else self._views[:1] * len(views)
        changes = [list(differences(*pair)) for pair in zip(befores, views, strict=True)]
        labels = [(i, plain(one)) for doc in docs for i, some in doc.labels.items() for one in some]
        added: dict[str, list[Any]] = {}
        for index, label in labels:
            if (index, label) not in self._labels:
                added.setdefault(index, []).append(label)
        self._traces.append(StepTrace(name, changes, added))
        self._views, self._labels = views, labels


def differences(before: Any, after: Any, path: str = "") -> Iterator[Change]:
    """Objects are compared field by field, and anything else as a whole."""
    if isinstance(before, dict) and isinstance(after, dict):
        for name in before | after:
            old, new = before.get(name, UNSET), after.get(name, UNSET)
            if not (type(old) is str and old == new):  # To Python, other equals may be 1 and true.
                yield from differences(old, new, f"{path}.{name}" if path else name)
    elif before is UNSET or after is UNSET or codec.canonical(before) != codec.canonical(after):
        yield Change(path, before, after)


def plain(value: Any) -> Any:
    """A copy as JSON would have it. What JSON cannot hold is described instead."""
    try:
        return codec.parse(codec.encode(value))
    except RecursionError:
        return "<nested without end>"
    except (TypeError, ValueError, ArithmeticError, msgspec.MsgspecError):
        if isinstance(value, dict):
            return {_text(name): plain(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return _text(value) if isinstance(value, str) else f"<{type(value).__name__}>"


def _view(doc: Document) -> dict[str, Any]:
    data = plain(doc.data)
    view = data if isinstance(data, dict) else {"$data": data}
    if doc.key is not None:
        view["$key"] = _text(doc.key)
    if doc.timestamp is not None:
        view["$timestamp"] = plain(doc.timestamp)
    try:
        view |= {f"$headers.{_text(name)}": _text(v) for name, v in dict(doc.headers).items()}
    except (TypeError, ValueError):  # The router says what is wrong with them.
        view["$headers"] = plain(doc.headers)
    return view


def _text(value: object) -> str:
    if not isinstance(value, bytes):
        value = str(value).encode(errors="backslashreplace")
    return value.decode(errors="backslashreplace")
