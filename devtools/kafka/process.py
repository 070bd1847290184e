"""Child processes that cannot outlive this one, and ports for them to listen on."""

import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from headrace.core.network import free_ports

__all__ = ["LOOPBACK", "free_ports", "tethered"]

LOOPBACK = "127.0.0.1"

# The read ends when the parent does, even by SIGKILL. Linux's parent-death signal would not do:
# it is not portable, misses grandchildren and fires when the starting *thread* ends.
_WATCHDOG = 'read -r _; kill -s KILL -- "-$1"'


@contextmanager
def tethered(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[Any]]:
    """Run `command` in a process group that is killed when the block or this process ends."""
    with subprocess.Popen(command, start_new_session=True, **options) as child:
        watchdog = subprocess.Popen(
            ["sh", "-c", _WATCHDOG, "watchdog", str(child.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            yield child
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            watchdog.kill()
            watchdog.communicate()
