"""Every run answers on a Unix socket in its state folder, which only its owner can open.

A caller sends one line, an order. The run obeys it, answers with its snapshot, and hangs up.
"""

import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec

from headrace.console.snapshot import Snapshot
from headrace.core.errors import StateError
from headrace.dataflows.job import Job
from headrace.dataflows.tracker import Tracker

if TYPE_CHECKING:
    from headrace.console.monitor import Monitor

log = logging.getLogger(__name__)

Order = Literal["look", "pause", "resume"]

PATIENCE_SECONDS = 10.0
_SOCKETS = "run-*.sock"
_LONGEST_PATH = 100


def obey(monitor: "Monitor", order: str) -> Snapshot:
    if order in ("pause", "resume") and not monitor.tracker.is_following:
        monitor.tracker.is_paused = order == "pause"
    return monitor.snapshot()


def ask(folder: Path, order: Order) -> Snapshot | None:
    """None if no run that can be understood answers. Raises StateError if one keeps silent."""
    # Oldest first: a second run has a socket too, until it is refused the lock.
    for path in sorted(folder.glob(_SOCKETS), key=_made_at):
        try:
            with _connect(path) as line, line.makefile("rb") as answer:
                line.sendall(f"{order}\n".encode())
                return msgspec.json.decode(answer.read(), type=Snapshot)
        except (TimeoutError, BlockingIOError):
            raise StateError(f"the run has not answered for {PATIENCE_SECONDS:.0f} s") from None
        except (OSError, msgspec.DecodeError):
            continue
    return None


def require(answer: Snapshot | None, job: Job) -> None:
    if answer is None:
        raise StateError(f"{job.name} is not running on this host, or runs as another user")
    if answer.is_following:
        raise StateError(f"another host leads {job.name}, as the log says. Ask that one.")


@contextmanager
def offering(job: Job, tracker: Tracker) -> Iterator[None]:
    """A run goes on without its socket where the folder cannot hold one."""
    path = job.state_folder / _SOCKETS.replace("*", os.urandom(4).hex())
    with socket.socket(socket.AF_UNIX) as listener, ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            _remove_those_of_killed_runs(path.parent)
            with _address(path) as address:
                listener.bind(address)
            stack.callback(path.unlink, missing_ok=True)
            path.chmod(0o600)  # Nobody can connect before `listen`.
            listener.listen()
        except OSError as error:
            log.debug("No socket in %s: %s", path.parent, error)
        else:
            arguments = listener, job, tracker
            threading.Thread(target=_answer, args=arguments, name="control", daemon=True).start()
            stack.callback(_wake, listener)
        yield


def _answer(listener: socket.socket, job: Job, tracker: Tracker) -> None:
    monitor = None
    with ExitStack() as stack, suppress(OSError):
        while True:
            # Whatever goes wrong with one caller, who then turns to the ledger, the next is served.
            with listener.accept()[0] as line, suppress(Exception), line.makefile("rb") as orders:
                line.settimeout(PATIENCE_SECONDS)
                if not (order := orders.readline(20).decode(errors="replace").strip()):
                    continue
                if monitor is None:  # A run that nobody asks does not pay for it.
                    from headrace.console.monitor import Monitor

                    monitor = stack.enter_context(Monitor(job, tracker))
                line.sendall(msgspec.json.encode(obey(monitor, order)))


def _wake(listener: socket.socket) -> None:
    with suppress(OSError):
        listener.shutdown(socket.SHUT_RDWR)


def _remove_those_of_killed_runs(folder: Path) -> None:
    for path in folder.glob(_SOCKETS):
        with suppress(OSError):
            try:
                with _connect(path):
                    pass
            except ConnectionRefusedError:
                path.unlink()


@contextmanager
def _connect(path: Path) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as line:
        line.settimeout(PATIENCE_SECONDS)
        with _address(path) as address:
            line.connect(address)
        yield line


@contextmanager
def _address(path: Path) -> Iterator[str]:
    """A socket's address holds about a hundred bytes, and a state folder may lie deeper."""
    if len(os.fsencode(path)) <= _LONGEST_PATH:
        yield str(path)
        return
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def _made_at(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0.0
