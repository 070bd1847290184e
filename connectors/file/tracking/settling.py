"""Whether a file is whole, or something is still writing it."""

import fcntl
import os
import signal
import time
from codecs import BOM_UTF8
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from headrace.connectors.file.reading import formats
from headrace.connectors.file.reading.options import Options
from headrace.connectors.file.tracking.store import File, Store

PATIENCE = 600
"""Seconds for which half a JSON line waits for its other half, and a plan for its reader."""
_LONGEST_WAIT = 10
_TAIL = 1024 * 1024
_MOUNTS = Path("/proc/self/mountinfo")
_SHARES = ("nfs4", "cifs", "smb3")


@dataclass
class Settling:
    store: Store
    options: Options
    seconds: float
    is_watched: bool
    requires_line_end: bool

    def is_being_written(self, file: File) -> bool:
        age = time.time() - file.changed_at
        if self.requires_line_end and self._ends_in_half_a_line(file):
            return True
        if not self.is_watched:
            return self.store.is_local and self._is_caught_half_way(file, age < self.seconds)
        if self._shows_its_end(file):
            return self._ends_in_half_a_line(file) and (age < PATIENCE or bool(_has_a_writer(file)))
        return age < self.seconds or (self.store.is_local and bool(_has_a_writer(file)))

    def wait_for(self, files: Sequence[File]) -> bool:
        """Gives fresh files their time, so that a run that ends takes them. True if it waited."""
        since = time.time() - self.seconds
        fresh = (file for file in files if file.changed_at > since and self._may_settle(file))
        latest = max((file.changed_at for file in fresh), default=0)
        wait = min(latest + self.seconds - time.time(), _LONGEST_WAIT)
        time.sleep(max(wait, 0))
        return wait > 0

    def layout(self, file: File) -> formats.Layout:
        return formats.layout(file.name, self.options.format)

    def _may_settle(self, file: File) -> bool:
        return not self._shows_its_end(file) if self.is_watched else self.is_being_written(file)

    def _is_caught_half_way(self, file: File, is_fresh: bool) -> bool:
        """A run that ends does not come back to a file, so it takes more to leave one out."""
        if not self.layout(file).can_be_tailed:
            return is_fresh and _has_a_writer(file) is not False
        if not self._ends_in_half_a_line(file):
            return False
        has_a_writer = _has_a_writer(file)
        return is_fresh if has_a_writer is None else has_a_writer

    def _shows_its_end(self, file: File) -> bool:
        is_plain = self.store.is_local and self.options.encoding == "utf-8"
        return is_plain and self.layout(file) == ("jsonl", "")

    def _ends_in_half_a_line(self, file: File) -> bool:
        if not (self.store.is_local and file.size and self.layout(file).can_be_tailed):
            return False
        width = self.options.line_break_bytes
        try:
            if not file.size % width and _last(file, width).strip(b"\0") in (b"\n", b"\r"):
                return False
            if self._shows_its_end(file):
                line = _last(file, _TAIL).rpartition(b"\n")[2].removeprefix(BOM_UTF8)
                msgspec.json.decode(line, type=dict[str, msgspec.Raw])
                return False
        except (OSError, ValueError, RecursionError):
            pass
        return True


def _last(file: File, count: int) -> bytes:
    size, descriptor = file.size or 0, os.open(file.place, os.O_RDONLY)
    try:
        return os.pread(descriptor, min(size, count), max(size - count, 0))
    finally:
        os.close(descriptor)


def _has_a_writer(file: File) -> bool | None:
    """Linux refuses a read lease on a file that is open for writing. None if it will not tell,
    as of another user's file."""
    try:
        descriptor = os.open(file.place, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        # A writer that came during the lease would raise SIGIO, which ends a process.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return None if _is_on_a_share(os.fstat(descriptor).st_dev) else True
    except (OSError, AttributeError):
        return None
    finally:
        os.close(descriptor)
    return False


def _is_on_a_share(device: int) -> bool:
    """NFS and SMB refuse a lease in the same way whenever their server has granted none."""
    with suppress(OSError):
        for mount in _MOUNTS.read_text(errors="replace").splitlines():
            if mount.split()[2] == f"{os.major(device)}:{os.minor(device)}":
                return mount.partition(" - ")[2].startswith(_SHARES)
    return False
