"""One host's worker processes, for one attempt at a run."""

import logging
import os
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import IO, Protocol

import cloudpickle
import psutil

from headrace.core import secrets
from headrace.core.errors import ConfigError
from headrace.core.trail import Footprint
from headrace.dataflows import links, remains
from headrace.dataflows.job import Job
from headrace.dataflows.messages import (
    FINISHED,
    GO,
    Assignment,
    Briefing,
    Death,
    Linked,
    LinkLost,
    Pulse,
    is_last,
)
from headrace.dataflows.remains import Remains
from headrace.dataflows.watchdog import FROZEN_SECONDS, Watchdog

# Without these, glibc gives each batch's memory back to the system and then faults it in again.
_ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": str(128 << 20), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}
# Inherited by whatever the steps start, which is how that is found once its parent has died.
_MARK = "HEADRACE_CREW"
_EXIT_SECONDS = 5
_STACK_SECONDS = 0.2


class Team(Protocol):
    """All workers of one attempt: a Crew, or those of several hosts."""

    addresses: list[str]
    leftovers: list[list[Footprint]]

    @property
    def is_working(self) -> bool: ...
    @property
    def has_changed(self) -> bool: ...
    def assign(self, tasks: Sequence[Assignment]) -> None: ...
    def tell(self, message: str) -> None: ...
    def listen(self, timeout: float) -> Iterator[tuple[int, object]]: ...
    def close(self) -> None: ...


class Crew:
    has_changed = _has_other_hosts = False

    def __init__(self, job: Job, addresses: list[str], lock: IO[bytes]) -> None:
        """Starts a process for each. They import while the job is planned, and share the lock."""
        self._job, self.addresses = job, addresses
        self.leftovers = remains.left_by_last_run(job)
        level = logging.getLogger("headrace").getEffectiveLevel()
        try:
            self._briefing = cloudpickle.dumps(Briefing(job, secrets.known, level))
        except Exception as error:
            fix = "Make what cannot be pickled in the __init__ of a step's class."
            raise ConfigError(f"the job cannot be sent to its workers: {error}. {fix}") from error
        # bytewax would start a server on every interface for any value of this.
        inherited = {k: v for k, v in os.environ.items() if k != "BYTEWAX_DATAFLOW_API_ENABLED"}
        self._mark = uuid.uuid4().hex
        self._started: list[tuple[Connection, subprocess.Popen[bytes]]] = []
        self._working: dict[int, tuple[Connection, subprocess.Popen[bytes]]] = {}
        self._finished = 0
        self._links: dict[int, links.Ends] = {}
        self._watchdog: Watchdog | None = None
        for _ in addresses:
            ours, theirs = Pipe()
            with theirs:
                command = [sys.executable, "-P", "-m", "headrace.dataflows.worker"]
                process = subprocess.Popen(
                    [*command, str(theirs.fileno()), str(lock.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=2,  # What a step prints must not get into the run's JSON.
                    pass_fds=(theirs.fileno(), lock.fileno()),
                    env={**_ALLOCATOR, "PYTHONUNBUFFERED": "1", **inherited, _MARK: self._mark},
                )
            self._started.append((ours, process))

    @property
    def is_working(self) -> bool:
        return bool(self._working)

    def assign(self, tasks: Sequence[Assignment]) -> None:
        """One for each process, which goes by the task's worker number from then on."""
        remains.clear(self._job)
        self._has_other_hosts = len(tasks[0].addresses) > len(tasks)
        for line, process in self._started:
            if not line.poll(3 * FROZEN_SECONDS):
                process.kill()
            with suppress(EOFError, OSError):  # `listen` will find it dead.
                line.recv()
        for task, (line, process) in zip(tasks, self._started, strict=True):
            self._working[task.worker] = line, process
            with suppress(OSError):
                line.send(sys.path)
                line.send_bytes(self._briefing)
                line.send(task)
        self._watchdog = Watchdog(self._job, {n: p.pid for n, (_, p) in self._working.items()})

    def tell(self, message: str) -> None:
        for line, _ in self._working.values():
            with suppress(OSError):
                line.send(message)

    def listen(self, timeout: float) -> Iterator[tuple[int, object]]:
        """Messages by worker, with Vitals in place of pulses. The last of each worker is
        FINISHED, an exception or a Death."""
        assert self._watchdog
        ready = wait([line for line, _ in self._working.values()], timeout)
        for worker, (line, process) in list(self._working.items()):
            # A step's own child process may hold a dead worker's line open.
            if line not in ready and process.poll() is None:
                continue
            try:
                message = line.recv() if line.poll() else _death(process)
            except (EOFError, OSError):
                message = _death(process)
            if isinstance(message, Pulse):
                self._watchdog.hear(worker, message)
            elif isinstance(message, Linked):
                if not self._accept_links(worker, message.ends):
                    stranger = LinkLost("another process has connected to a worker's port")
                    yield worker, self._received(worker, stranger)
            else:
                yield worker, self._received(worker, message)
        for worker, finding in self._watchdog.look(list(self._working)):
            if isinstance(finding, Death):
                self._put_down(worker)
            yield worker, self._received(worker, finding)

    def close(self) -> None:
        """Ends whatever still runs. That is always safe: the ledger has all that counts."""
        patience = _EXIT_SECONDS if self._finished == len(self._started) else 0
        for _, process in self._started:
            with suppress(subprocess.TimeoutExpired):
                process.wait(patience)
            process.kill()
        for line, process in self._started:
            process.wait()
            line.close()
        if self._watchdog:
            remains.clear(self._job)
            self._end_orphans()

    def _accept_links(self, worker: int, ends: links.Ends) -> bool:
        """Lets the workers go once all are linked. Links to other hosts cannot be checked."""
        self._links[worker] = ends
        if len(self._links) == len(self._started):
            if not (self._has_other_hosts or links.are_closed(self._links)):
                return False
            self.tell(GO)
        return True

    def _received(self, worker: int, message: object) -> object:
        if isinstance(message, Death):
            left = Remains(self._job, worker)
            message.stack = message.stack or left.stacks()
            if message.cause not in ("WorkerFrozen", "StepHung"):
                message.footprints = message.footprints or left.footprints()
        if is_last(message):
            self._finished += message == FINISHED
            del self._working[worker]
        return message

    def _put_down(self, worker: int) -> None:
        _, process = self._working[worker]
        process.send_signal(remains.DUMP_STACKS)
        deadline, left = time.monotonic() + _STACK_SECONDS, Remains(self._job, worker)
        while not left.stacks() and time.monotonic() < deadline:
            time.sleep(0.005)
        time.sleep(0.01)
        process.kill()

    def _end_orphans(self) -> None:
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(_MARK) == self._mark:
                    process.kill()


def _death(process: subprocess.Popen[bytes]) -> Death:
    with suppress(subprocess.TimeoutExpired):
        process.wait(1)
    status = process.returncode or 0
    if status == -signal.SIGKILL:
        reason = "was killed (signal 9), which is also what the system does when memory runs out"
        return Death("WorkerKilled", reason)
    if status < 0:
        return Death("WorkerCrashed", f"crashed (signal {-status}, {signal.strsignal(-status)})")
    return Death("WorkerExited", f"exited with status {status}")
