"""What each worker of a dataflow does at the start, and closes at the end."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from threading import get_ident
from typing import Any, Generic, TypeVar

import bytewax.operators as op
from bytewax.dataflow import Dataflow, Stream
from bytewax.inputs import DynamicSource, StatelessSourcePartition
from bytewax.outputs import DynamicSink, StatelessSinkPartition

log = logging.getLogger(__name__)

Held = TypeVar("Held")


def start_with(
    step_id: str, flow: Dataflow, begin: Callable[[int], Iterable[Held] | None]
) -> Stream[Held]:
    """Call `begin` with each worker's number while it builds the dataflow, before it takes in any
    message. What that returns is a stream in the execution's first epoch."""
    return op.input(step_id, flow, _Once(begin))


@dataclass
class _Once(DynamicSource[Held]):
    begin: Callable[[int], Iterable[Held] | None]

    def build(self, step_id: str, worker_index: int, worker_count: int) -> "_Items[Held]":
        return _Items(iter([self.begin(worker_index) or ()]))


@dataclass
class _Items(StatelessSourcePartition[Held]):
    batches: Iterator[Iterable[Held]]

    def next_batch(self) -> Iterable[Held]:
        return next(self.batches)


class PerWorker(DynamicSink[Any], Generic[Held]):
    """A sink, since nothing else in bytewax learns a worker's number or is closed after a fault.

    Attach it below the steps that use what it holds. It discards its input.
    """

    def __init__(self, open_one: Callable[[ExitStack, int, int], Held]) -> None:
        """`open_one` gets a stack that is closed at the end, the worker, and the worker count."""
        self._open_one = open_one
        # Not threading.local: a worker is a Rust thread, whose Python state need not last.
        self._by_thread: dict[int, Held] = {}

    @property
    def mine(self) -> Held:
        return self._by_thread[get_ident()]

    def build(self, step_id: str, worker_index: int, worker_count: int) -> "_Closer":
        with ExitStack() as stack:
            self._by_thread[get_ident()] = self._open_one(stack, worker_index, worker_count)
            return _Closer(step_id, stack.pop_all())


class _Closer(StatelessSinkPartition[Any]):
    def __init__(self, step_id: str, stack: ExitStack) -> None:
        self._step_id = step_id
        self._stack = stack

    def write_batch(self, items: list[Any]) -> None:
        pass

    def close(self) -> None:
        try:
            self._stack.close()
        except Exception:  # bytewax aborts the process if this raises.
            log.exception("Could not close %s", self._step_id)
