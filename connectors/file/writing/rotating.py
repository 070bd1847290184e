"""Files that appear finished, and are never looked at again, so a consumer may take them away.

Documents are committed to numbered spools of JSON Lines in a hidden folder beside the output. The
ledger names only the spool being written. One with a lower number is complete, and becomes a
finished file by steps that can be repeated until it has gone.
"""

import glob
import os
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Annotated, Self

import msgspec
from msgspec import Struct
from pydantic import ByteSize, Field, model_validator

from headrace.connectors.destination import Limits, Writer
from headrace.connectors.file import paths
from headrace.connectors.file.writing import blocks, durable
from headrace.connectors.file.writing.layouts import JsonLines, Layout
from headrace.core.batch import Output
from headrace.core.errors import DestinationError
from headrace.core.settings import Seconds, Settings, problem
from headrace.state import entries
from headrace.state.ledger import Commit


class Rotation(Settings):
    """When a file is finished. The end of a run finishes it too."""

    size: Annotated[ByteSize, Field(ge=1000)] | None = None
    """The most that a file holds, measured as JSON Lines, such as `100MB`."""
    age: Annotated[Seconds, Field(gt=0)] | None = None
    """Finish a file when its first document is this old, even if nothing more comes."""

    @model_validator(mode="after")
    def _require_one(self) -> Self:
        if not (self.size or self.age):
            raise problem("needs a `size`, such as 100MB, or an `age`, such as 1h, or both")
        return self


class Spooled(Struct):
    """The ledger's entry `spool/NAME`."""

    owner: str
    """In the name of each spool, which tells them from another job's."""
    number: int = 1
    length: int = 0
    tail: str = ""
    since: float = 0
    open: bool = True
    follows_complete: bool = False
    """Spools before this one may not have been finished yet."""

    def following(self) -> "Spooled":
        return Spooled(self.owner, self.number + 1)


@dataclass
class RotatedPart:
    """One worker's series of files."""

    whole: Path
    worker: int
    key: str
    layout: Layout
    rotation: Rotation
    first_is_plain: bool
    """The first file has no number in its name."""

    @classmethod
    def of(
        cls, folder: Path, whole: Path, layout: Layout, worker: int, rotation: Rotation | None
    ) -> "RotatedPart":
        key = f"spool/{paths.ledger_name(folder, paths.part(whole, worker))}"
        is_plain = not rotation and not layout.can_grow
        default = Rotation(size=ByteSize(256 * 1024 * 1024), age=15 * 60)
        return cls(whole, worker, key, layout, rotation or default, is_plain)

    @property
    def folder(self) -> Path:
        return self.whole.with_name(f".{self.whole.name}.spool")

    @property
    def lock(self) -> Path:
        """It also hands the entry from `prepare` to the writer."""
        return self.folder / f"{self.worker}.lock"

    def spool(self, entry: Spooled, number: int = 0) -> Path:
        return self.folder / f"{self.worker}-{number or entry.number}-{entry.owner}.spool"

    def finished(self, number: int) -> Path:
        if number == 1 and self.first_is_plain:
            return paths.part(self.whole, self.worker)
        return self.whole.with_stem(f"{self.whole.stem}.part-{self.worker}-{number:06}")

    def is_unfinished(self, stored: Mapping[str, bytes]) -> bool:
        return bool((entry := self._entry(stored)) and entry.open)

    def verify(self, stored: Mapping[str, bytes]) -> None:
        # It lists a folder that may be large, so an unused worker's turn comes in `prepare`.
        if not self.worker or self.key in stored:
            self._verify(stored)

    def _verify(self, stored: Mapping[str, bytes]) -> None:
        entry = self._entry(stored) or Spooled("")
        for path, _, owner in self._spools():
            if owner != entry.owner and path.stat().st_size:
                raise durable.not_ours(path)
        if entry.follows_complete and not self.lock.exists():
            raise DestinationError(
                f"{self.folder} is missing, and may have held documents that are in no finished "
                f"file. Put it back, {durable.WAY_OUT}"
            )
        if entry.length and not self._is_sealed(entry):
            durable.require_length(path := self.spool(entry), entry.length)
            with path.open("rb") as file:
                if durable.tail(file, entry.length) != entry.tail:
                    raise durable.not_ours(path, "Undo the change")
        first_free = entry.number + self._is_sealed(entry)
        for number, path in self._finished():
            if number >= first_free:
                raise _in_the_way(path)

    def prepare(self, stored: Mapping[str, bytes], for_writing: bool) -> bytes:
        """Undo what was not committed, finish what is complete, and return the entry."""
        durable.make_folder(self.folder)
        with durable.open_locked(self.lock, self.whole) as lock:
            self._verify(stored)
            entry = self._entry(stored) or Spooled(uuid.uuid4().hex[:12])
            self._undo(entry)
            if entry.length and not for_writing:
                # No commit can say so before the spool goes, and it must not be missed then.
                self.spool(entry).with_suffix(".sealed").touch()
                durable.sync_folder(self.folder)
            if self._is_sealed(entry):
                entry = entry.following()
            self.finish_before(entry)
            entry.open, entry.follows_complete = for_writing, False
            lock.truncate()
            lock.write(encoded := entries.encode(entry))
        return encoded

    def open(self) -> Writer:
        return _SpoolWriter(self)

    def files(self) -> Iterator[Path]:
        yield from (path for _, path in self._finished())
        yield from (path for path, _, _ in self._spools())

    def finish_before(self, entry: Spooled) -> None:
        left = {n for path, n, owner in self._spools() if owner == entry.owner and n < entry.number}
        for number in sorted(left):
            self._finish(self.spool(entry, number), self.finished(number))

    def _finish(self, spool: Path, target: Path) -> None:
        ready = spool.with_suffix(".ready")
        if spool.exists() and self.layout.name == JsonLines.name:
            spool.replace(ready)
        elif spool.exists():
            with ready.open("wb") as file:
                self.layout.render([spool], file)
                durable.sync(file)
            durable.sync_folder(self.folder)
            spool.unlink()
            durable.sync_folder(self.folder)
        if ready.exists():
            if target.exists():
                raise _in_the_way(target)
            durable.move(ready, target)
            durable.sync_folder(self.folder)

    def _undo(self, entry: Spooled) -> None:
        for path, number, owner in self._spools():
            is_stale_mark = path.suffix == ".sealed" and number < entry.number
            if owner != entry.owner or number > entry.number or is_stale_mark:
                path.unlink()
        if not entry.length:
            self.spool(entry).unlink(missing_ok=True)
        elif self.spool(entry).exists():
            with self.spool(entry).open("r+b") as file:
                file.truncate(entry.length)
                durable.sync(file)

    def _entry(self, stored: Mapping[str, bytes]) -> Spooled | None:
        return entries.read(stored, self.key, Spooled)

    def _is_sealed(self, entry: Spooled) -> bool:
        return self.spool(entry).with_suffix(".sealed").exists()

    def _spools(self) -> list[tuple[Path, int, str]]:
        """This worker's hidden files, each with its number and owner."""
        pattern = re.compile(rf"{self.worker}-(\d+)-(\w+)\.(spool|ready|sealed)")
        found = ((path, pattern.fullmatch(path.name)) for path in self.folder.glob("*"))
        return [(path, int(match[1]), match[2]) for path, match in found if match]

    def _finished(self) -> Iterator[tuple[int, Path]]:
        if self.first_is_plain and self.finished(1).exists():
            yield 1, self.finished(1)
        start = f"{self.whole.stem}.part-{self.worker}-"
        for path in sorted(self.whole.parent.glob(f"{glob.escape(start)}*")):
            number = path.name.removeprefix(start).removesuffix(self.whole.suffix)
            if number.isdecimal():
                yield int(number), path


def _in_the_way(path: Path) -> DestinationError:
    return DestinationError(
        f"this job did not write {path}, and needs the name. Move the file, {durable.WAY_OUT}"
    )


class _SpoolWriter(Writer):
    def __init__(self, part: RotatedPart) -> None:
        self._part = part
        self.limits = Limits(str(part.whole), takes_tombstones=False)
        self._size, self._age = part.rotation.size or inf, part.rotation.age or inf
        with durable.writing(part.whole):
            self._lock = durable.open_locked(part.lock, part.whole)
            self._entry = msgspec.json.decode(self._lock.read(), type=Spooled)

    @property
    def needs_commit(self) -> bool:
        return self._entry.follows_complete or self._is_old()

    def write(self, outputs: list[Output], commit: Commit) -> None:
        with durable.writing(self._part.whole):
            if self._entry.follows_complete:
                self._part.finish_before(self._entry)
            number = self._entry.number
            coming = blocks.from_outputs(outputs, min(blocks.WRITE_BYTES, self._size))
            block = next(coming, b"")
            while block:
                if block := self._fill(block, coming):
                    self._entry = self._entry.following()
            if self._is_old() or self._entry.length >= self._size:
                self._entry = self._entry.following()
        self._entry.follows_complete = self._entry.number > number
        commit.entries[self._part.key] = entries.encode(self._entry)

    def close(self) -> None:
        self._lock.close()

    def _is_old(self) -> bool:
        entry = self._entry
        return bool(entry.since) and time.time() - entry.since >= self._age

    def _fill(self, block: bytes, coming: Iterator[bytes]) -> bytes:
        """Add to the present spool. Returns the rest of the block that did not fit, if any."""
        entry, rest = self._entry, b""
        with self._part.spool(entry).open("a+b") as file:
            while block and not rest:
                if (room := self._size - file.tell()) < len(block):
                    cut = block.rfind(b"\n", 0, max(int(room), 0)) + 1
                    if not (cut or file.tell()):  # A document larger than a file gets its own.
                        cut = block.index(b"\n") + 1
                    block, rest = block[:cut], block[cut:]
                file.write(block)
                block = b"" if rest else next(coming, b"")
            durable.sync(file)
            if not entry.length:
                durable.sync_folder(self._part.folder)
                entry.since = time.time()
            entry.length = os.fstat(file.fileno()).st_size
            entry.tail = durable.tail(file, entry.length)
        return rest
