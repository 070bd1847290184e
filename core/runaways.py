"""Ends plain calls that have run out of time and go on computing."""

import asyncio
import ctypes
import time
from contextlib import suppress
from typing import Any

_LOOK_SECONDS = 0.5
_MOST_CPU_SECONDS = 0.5


class Runaway(BaseException):
    """Raised inside such a call. Its record has failed already."""


class Runaways:
    """A call that only waits is left alone: it costs nothing, and may be half way through a
    request. One that computes takes the interpreter from all other records."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self.threads: dict[asyncio.Future[Any], int] = {}
        """By the future of each call under way, its thread. The thread itself keeps this."""

    def watch(self, call: asyncio.Future[Any], cpu_before: float | None = None) -> None:
        """Call on the loop, once the call has been given up."""
        if (thread := self.threads.get(call)) is None:
            return
        with suppress(AttributeError, OSError):  # Not every system has a clock for each thread.
            cpu = time.clock_gettime(time.pthread_getcpuclockid(thread))
            if cpu_before is None:
                cpu_before = cpu
            elif cpu > cpu_before + _MOST_CPU_SECONDS and call in self.threads:
                raise_in = ctypes.pythonapi.PyThreadState_SetAsyncExc
                raise_in(ctypes.c_ulong(thread), ctypes.py_object(Runaway))
                return
            self._loop.call_later(_LOOK_SECONDS, self.watch, call, cpu_before)
