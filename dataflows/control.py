"""A worker's line to its supervisor."""

import gc
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import NoReturn

from headrace.core import pauses, secrets, usage
from headrace.core.errors import HeadraceError, RunAborted
from headrace.core.trail import Trail
from headrace.dataflows import links
from headrace.dataflows.messages import (
    FINISHED,
    GO,
    PAUSE,
    PULSE_SECONDS,
    STOP,
    Death,
    Halt,
    Linked,
    Pulse,
    Spent,
)
from headrace.operators.lane import Lane

DRAIN_SECONDS = 5.0
"""How long a stopping lane goes on with records that it has already been given."""


class Control:
    def __init__(self, line: Connection, is_paused: bool) -> None:
        self.trail: Trail | None = None
        self._line = line
        self._sending = threading.Lock()
        self._reporting_usage = threading.Lock()
        self._is_paused = is_paused
        self._stopped_at: float | None = None
        self.is_linked = False
        self._may_go = threading.Event()
        self._lane: Lane | None = None
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._stop())
        threading.Thread(target=self._listen, name="control", daemon=True).start()

    def is_paused(self) -> bool:
        return self._is_paused

    def stopping(self) -> bool:
        return self._stopped_at is not None

    def must_stop(self) -> bool:
        return self._stopped_at is not None and time.monotonic() > self._stopped_at + DRAIN_SECONDS

    def send(self, message: object) -> None:
        with self._sending, suppress(OSError):  # The listener ends a worker that is left alone.
            self._line.send(message)

    def halt(self, reason: str) -> None:
        self.send(Halt(reason))

    def prove_links(self, addresses: list[str]) -> None:
        """Returns once the supervisor has found them sound. Otherwise it ends this process."""
        self.send(Linked(links.own_ends(addresses)))
        self._may_go.wait()

    def settle_in(self, lane: Lane) -> None:
        self._lane = lane
        # Batches are many short-lived objects, which would set off collections all the time.
        gc.collect()
        gc.freeze()
        gc.set_threshold(200_000, 10, 10)

    @contextmanager
    def reporting(self, kind: type[RunAborted] | None = None) -> Iterator[None]:
        """Ends the worker on any exception. Left to bytewax, it would lose its traceback."""
        try:
            yield
        except HeadraceError as error:
            self._exit(error)
        except BaseException as error:
            stack = secrets.redact(traceback.format_exc())
            cause = secrets.redact(f"failed with {type(error).__name__}: {error}")
            self._exit(kind(f"a worker {cause}") if kind else Death("WorkerCrashed", cause, stack))

    def finish(self) -> None:
        self._report_usage()
        self.send(FINISHED)

    def _report_usage(self) -> None:
        with self._reporting_usage:  # Or some could come after the last message.
            if spent := usage.take():
                self.send(Spent(spent))

    def _exit(self, last_word: HeadraceError | Death | str) -> NoReturn:
        self._report_usage()
        self.send(last_word)
        with suppress(OSError, ValueError):
            sys.stdout.flush()
        os._exit(last_word != FINISHED)

    def _stop(self) -> None:
        self._stopped_at = self._stopped_at or time.monotonic()

    def _pulse(self) -> Pulse:
        if (lane := self._lane) is None:
            return Pulse(self.is_linked, pauses=pauses.current())
        return Pulse(
            self.is_linked,
            lane.beats,
            pauses.current(),
            lane.processor.breaker.outage is not None,
            lane.sidings.waiting.count,
            lane.processor.runner.abandoned,
        )

    def _listen(self) -> None:
        told, pulsed_at = False, 0.0
        try:
            while True:
                order = self._line.recv() if self._line.poll(0.1) else None
                if order == STOP:
                    told = True
                    self._stop()
                elif order == GO:
                    self._may_go.set()
                elif order:
                    self._is_paused = order == PAUSE
                elif self.stopping() and not told:
                    told = True
                    self.send(STOP)  # The other workers must stop too.
                if time.monotonic() > pulsed_at + PULSE_SECONDS:
                    pulsed_at = time.monotonic()
                    self.send(self._pulse())
                    self._report_usage()
                    if told and self._lane is None and pauses.current():
                        self._exit(FINISHED)  # It waits to start, so it has nothing to drain.
        except (EOFError, OSError):
            os._exit(1)  # The supervisor has died, and a new run may be starting.
