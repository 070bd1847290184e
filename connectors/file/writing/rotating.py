"""Files that appear finished, and are never looked at again, so a consumer may take them away.

A complete spool becomes a finished file by steps that can be repeated until it has gone.
"""

import glob
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import ByteSize

from headrace.connectors.destination import Writer
from headrace.connectors.file import paths
from headrace.connectors.file.writing import durable
from headrace.connectors.file.writing.layouts import JsonLines, Layout
from headrace.connectors.file.writing.spools import Rotation, Spooled, Spools, SpoolWriter
from headrace.core.errors import DestinationError
from headrace.state import entries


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
    def spools(self) -> Spools:
        return Spools(self.whole, self.worker)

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
        for path, _, owner in self.spools.files():
            if owner != entry.owner and path.stat().st_size:
                raise durable.not_ours(path)
        if entry.follows_complete and not self.spools.lock.exists():
            raise DestinationError(
                f"{self.spools.folder} is missing, and may have held documents that are in no "
                f"finished file. Put it back, {durable.WAY_OUT}"
            )
        if entry.length and not self.spools.is_sealed(entry):
            durable.require_length(path := self.spools.path(entry), entry.length)
            with path.open("rb") as file:
                if durable.tail(file, entry.length) != entry.tail:
                    raise durable.not_ours(path, "Undo the change")
        first_free = entry.number + self.spools.is_sealed(entry)
        for number, path in self._finished():
            if number >= first_free:
                raise _in_the_way(path)

    def prepare(self, stored: Mapping[str, bytes], for_writing: bool) -> bytes:
        """Undo what was not committed, finish what is complete, and return the entry."""
        durable.make_folder(self.spools.folder)
        with durable.open_locked(self.spools.lock, self.whole) as lock:
            self._verify(stored)
            entry = self._entry(stored) or Spooled(uuid.uuid4().hex[:12])
            self.spools.undo(entry)
            if entry.length and not for_writing:
                # No commit can say so before the spool goes, and it must not be missed then.
                self.spools.path(entry).with_suffix(".sealed").touch()
                durable.sync_folder(self.spools.folder)
            if self.spools.is_sealed(entry):
                entry = entry.following()
            self.finish_before(entry)
            entry.open, entry.follows_complete = for_writing, False
            lock.truncate()
            lock.write(encoded := entries.encode(entry))
        return encoded

    def open(self) -> Writer:
        return SpoolWriter(self.spools, self.key, self.rotation, self.finish_before)

    def files(self) -> Iterator[Path]:
        yield from (path for _, path in self._finished())
        yield from (path for path, _, _ in self.spools.files())

    def finish_before(self, entry: Spooled) -> None:
        own = {number for _, number, owner in self.spools.files() if owner == entry.owner}
        for number in sorted(n for n in own if n < entry.number):
            self._finish(self.spools.path(entry, number), self.finished(number))

    def _finish(self, spool: Path, target: Path) -> None:
        ready = spool.with_suffix(".ready")
        if spool.exists() and self.layout.name == JsonLines.name:
            spool.replace(ready)
        elif spool.exists():
            with ready.open("wb") as file:
                self.layout.render([spool], file)
                durable.sync(file)
            durable.sync_folder(self.spools.folder)
            spool.unlink()
            durable.sync_folder(self.spools.folder)
        if ready.exists():
            if target.exists():
                raise _in_the_way(target)
            durable.move(ready, target)
            durable.sync_folder(self.spools.folder)

    def _entry(self, stored: Mapping[str, bytes]) -> Spooled | None:
        return entries.read(stored, self.key, Spooled)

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
