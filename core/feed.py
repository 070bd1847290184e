"""Feeds a script's records to a runner, and hands back their results in order."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol, runtime_checkable

from headrace.core.document import Document
from headrace.core.errors import InvalidRecord, SourceError
from headrace.core.failure import Failure, describe
from headrace.core.open_step import StepFailed
from headrace.core.results import Result
from headrace.core.runner import Runner
from headrace.core.task import Task

Record = Document | dict[str, Any]
Params = Mapping[str, Any] | None
_Started = Task | Failure | list[Document]


@runtime_checkable
class Readable(Protocol):
    """A source of a job file, read without a job."""

    def documents(self) -> Iterable[Document | Failure]: ...


def start(
    runner: Runner, record: Record, params: Params, may_change: bool = False, is_brief: bool = False
) -> _Started:
    """`may_change`: the caller gets control back, and could reuse the record, before it is done.
    `is_brief`: it has no params, does not overlap, and nobody wants its steps' results."""
    doc = Document(record) if isinstance(record, dict) else record
    if not isinstance(doc, Document):
        raise InvalidRecord(f"a record is a dict or a Document, not a {type(record).__name__}")
    try:
        original = doc.copy() if may_change else doc
        doc = original.copy()
    except RecursionError:
        raise InvalidRecord("the record contains itself, or nests too deeply") from None
    if not is_brief:
        runner.start([task := Task(doc, original.copy, params)])
        return task
    try:
        return runner.attempt(doc)
    except StepFailed as failed:
        runner.recover(task := Task(doc, original.copy), failed)
        return task


def finish(runner: Runner, item: _Started) -> Result:
    if isinstance(item, list):
        return Result(item)
    if isinstance(item, Failure):
        return Result([], failure=runner.chain.decide(item))
    outcome = runner.wait(item) if item.outcome is None else item.outcome
    if isinstance(outcome, Failure):
        return Result([], item.steps, outcome)
    return Result(outcome or [], item.steps)


def results(
    runner: Runner,
    source: Iterable[Record] | Readable,
    params: Params,
    window: int,
    with_steps: bool = True,
) -> Iterator[Result]:
    """Up to `window` records are under way. If the source fails, they are finished first."""
    may_change, is_brief = window > 1, not (with_steps or params or runner.window > 1)
    records = iter(source.documents() if isinstance(source, Readable) else source)
    started: deque[_Started] = deque()
    fault = None
    while True:
        try:
            record = next(records)
        except StopIteration:
            break
        except Exception as error:
            fault = error
            break
        item: _Started
        try:
            if isinstance(record, Failure):
                item = record
            else:
                item = start(runner, record, params, may_change, is_brief)
        except InvalidRecord as error:
            item = Failure(Document({}), describe(error, "decode"))
        if not may_change:
            yield finish(runner, item)
            continue
        started.append(item)
        while started and (len(started) >= window or _is_done(started[0])):
            yield finish(runner, started.popleft())
    while started:
        yield finish(runner, started.popleft())
    if fault:
        cause = describe(fault)
        raise SourceError(f"the source failed with {cause.type}: {cause.message}") from fault


def _is_done(item: _Started) -> bool:
    return not isinstance(item, Task) or item.outcome is not None
