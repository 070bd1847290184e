"""Files on this machine."""

import glob
import os
import stat
from collections.abc import Generator, Iterator, Sequence
from io import BytesIO, FileIO, RawIOBase
from operator import methodcaller
from pathlib import Path
from typing import IO, Any, cast

import xxhash

from headrace.connectors.file import paths
from headrace.connectors.file.tracking.store import File, Store, Survey, Version
from headrace.connectors.source import PlanOutdated
from headrace.core.errors import SourceError

_AT_ONCE = 1024 * 1024
_HEAD = 4096


class Local(Store):
    is_local = True

    def __init__(self, folder: Path, given: str, own: Sequence[Path] = ()) -> None:
        """`own` are the job's output files and its state folder."""
        self._folder, self._given, self._own = folder, given, own
        self._base = os.path.join(os.path.normpath(folder), "")

    def __str__(self) -> str:
        return str(paths.locate(self._folder, self._given))

    def files(self) -> list[File]:
        """A pattern or folder gives no hidden files."""
        whole = str(self)
        self.is_folder = os.path.isdir(whole)
        if self.is_folder:
            places = list(_below(whole, set()))
        elif os.path.exists(whole):
            places = [whole]
        else:
            pattern = paths.with_any_case(os.path.expanduser(self._given))
            found = glob.iglob(pattern, root_dir=self._folder, recursive=True)
            places = list({os.path.normpath(self.place(name)) for name in found})
        places.sort(key=methodcaller("replace", "/", "\0"))
        return list(filter(None, map(self._look, self._without_own(places))))

    def open(self, place: str) -> IO[bytes]:
        return FileIO(place)

    def survey(self, file: File, before: Version | None) -> Survey:
        if before or file.size is None or file.size > _AT_ONCE:
            return super().survey(file, before)
        data = _read(file.place, file.size)
        return Survey(Version(len(data), xxhash.xxh3_128_hexdigest(data), file.seen))

    def fetch(self, place: str, version: Version | None) -> Generator[None, None, IO[bytes]]:
        """The file may have grown: only the version's bytes are given."""
        yield from ()
        try:
            if version and version.size <= _AT_ONCE:
                data = _read(place, version.size)
                if xxhash.xxh3_128_hexdigest(data) == version.digest:
                    return BytesIO(data)
            elif (file := self._look(place)) and (
                not version or version.is_still(file) or self.survey(file, version).kept
            ):
                size = version.size if version else file.size or 0
                return cast(IO[bytes], _Start(self.open(place), size))
        except FileNotFoundError:
            pass
        except OSError as error:
            raise SourceError(f"{place} cannot be read: {error.strerror}") from error
        raise PlanOutdated(f"{place} changed before its turn came")

    def place(self, name: str) -> str:
        return name if name[0] == "/" else self._base + name

    def may_hold(self, name: str) -> bool:
        return os.path.exists(self.place(name))

    def _without_own(self, places: list[str]) -> list[str]:
        whole = Path(str(self))
        folders = tuple(f"{own}/" for own in self._own if not whole.is_relative_to(own))
        stems = tuple(own.stem for own in self._own)

        def is_output(place: str) -> bool:
            return any(paths.is_written_for(Path(place), own) for own in self._own)

        return [
            place
            for place in places
            if not place.startswith(folders)
            and not (place.startswith(stems, place.rfind("/") + 1) and is_output(place))
        ]

    def _look(self, place: str) -> File | None:
        try:
            status = os.stat(place)
        except FileNotFoundError:
            if os.path.islink(place) and not self.is_folder:
                raise SourceError(f"{place} is a link to nothing") from None
            return None
        except OSError as error:
            raise SourceError(f"{place} cannot be read: {error.strerror}") from error
        if not stat.S_ISREG(status.st_mode):
            if self.is_folder or stat.S_ISDIR(status.st_mode):
                return None
            raise SourceError(f"{place} is not a regular file, so it cannot be resumed")
        name = place.removeprefix(self._base)
        if not name.isascii():
            name = paths.ledger_name(self._folder, Path(place))
        written, touched = status.st_mtime, status.st_ctime
        seen = [status.st_ino, status.st_mtime_ns, status.st_ctime_ns]
        return File(name, place, status.st_size, seen, written if written < touched else touched)


def _below(folder: str, walked: set[str]) -> Iterator[str]:
    """Links are followed, but no folder is walked twice."""
    if (real := os.path.realpath(folder)) in walked:
        return
    walked.add(real)
    inner: list[str] = []
    try:
        for entry in os.scandir(folder):
            if entry.name[0] == ".":
                continue
            if entry.is_dir():
                inner.append(entry.path)
            else:
                yield entry.path
    except FileNotFoundError:
        return
    except OSError as error:
        if os.path.basename(folder) == "lost+found":
            return
        raise SourceError(f"{folder} cannot be read: {error.strerror}") from error
    for path in sorted(inner):
        yield from _below(path, walked)


def _read(place: str, size: int) -> bytes:
    """For small files, in half the time that a file object takes."""
    descriptor = os.open(place, os.O_RDONLY)
    try:
        data = os.read(descriptor, size)
        while len(data) < size and (more := os.read(descriptor, size - len(data))):
            data += more
        return data
    finally:
        os.close(descriptor)


class _Start(RawIOBase):
    """The first bytes of an open file. It notices when the file is overwritten."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file, self._size = file, size
        self._head = os.pread(file.fileno(), min(size, _HEAD), 0)

    def read(self, size: int = -1) -> bytes:
        left = max(self._size - self._file.tell(), 0)
        data = self._file.read(wanted := left if size < 0 else min(size, left))
        if len(data) < wanted or os.pread(self._file.fileno(), len(self._head), 0) != self._head:
            raise PlanOutdated(f"{self._file.name} was overwritten while it was being read")
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            return self._file.seek(self._size + offset)
        return self._file.seek(offset, whence)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._file.close()
        super().close()
