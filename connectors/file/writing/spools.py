"""Where documents wait until their file is finished: spools of JSON Lines in a hidden folder.

The ledger names only the spool being written. One with a lower number is complete.
"""

import os
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Annotated, Self

import msgspec
from msgspec import Struct
from pydantic import ByteSize, Field, model_validator

from headrace.connectors.destination import Limits, Writer
from headrace.connectors.file.writing import blocks, durable
from headrace.core.batch import Output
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
class Spools:
    """One worker's, beside the output `whole`."""

    whole: Path
    worker: int

    @property
    def folder(self) -> Path:
        return self.whole.with_name(f".{self.whole.name}.spool")

    @property
    def lock(self) -> Path:
        """It also hands the entry from `prepare` to the writer."""
        return self.folder / f"{self.worker}.lock"

    def path(self, entry: Spooled, number: int = 0) -> Path:
        return self.folder / f"{self.worker}-{number or entry.number}-{entry.owner}.spool"

    def undo(self, entry: Spooled) -> None:
        for path, number, owner in self.files():
            is_stale_mark = path.suffix == ".sealed" and number < entry.number
            if owner != entry.owner or number > entry.number or is_stale_mark:
                path.unlink()
        if not entry.length:
            self.path(entry).unlink(missing_ok=True)
        elif self.path(entry).exists():
            with self.path(entry).open("r+b") as file:
                file.truncate(entry.length)
                durable.sync(file)

    def is_sealed(self, entry: Spooled) -> bool:
        return self.path(entry).with_suffix(".sealed").exists()

    def files(self) -> list[tuple[Path, int, str]]:
        """Each with its number and owner."""
        pattern = re.compile(rf"{self.worker}-(\d+)-(\w+)\.(spool|ready|sealed)")
        found = ((path, pattern.fullmatch(path.name)) for path in self.folder.glob("*"))
        return [(path, int(match[1]), match[2]) for path, match in found if match]


class SpoolWriter(Writer):
    def __init__(
        self, spools: Spools, key: str, rotation: Rotation, finish_before: Callable[[Spooled], None]
    ) -> None:
        self._spools, self._key, self._finish_before = spools, key, finish_before
        self.limits = Limits(str(spools.whole), takes_tombstones=False)
        self._size, self._age = rotation.size or inf, rotation.age or inf
        with durable.writing(spools.whole):
            self._lock = durable.open_locked(spools.lock, spools.whole)
            self._entry = msgspec.json.decode(self._lock.read(), type=Spooled)

    @property
    def needs_commit(self) -> bool:
        return self._entry.follows_complete or self._is_old()

    def write(self, outputs: list[Output], commit: Commit) -> None:
        with durable.writing(self._spools.whole):
            if self._entry.follows_complete:
                self._finish_before(self._entry)
            number = self._entry.number
            coming = blocks.from_outputs(outputs, min(blocks.WRITE_BYTES, self._size))
            block = next(coming, b"")
            while block:
                if block := self._fill(block, coming):
                    self._entry = self._entry.following()
            if self._is_old() or self._entry.length >= self._size:
                self._entry = self._entry.following()
        self._entry.follows_complete = self._entry.number > number
        commit.entries[self._key] = entries.encode(self._entry)

    def close(self) -> None:
        self._lock.close()

    def _is_old(self) -> bool:
        entry = self._entry
        return bool(entry.since) and time.time() - entry.since >= self._age

    def _fill(self, block: bytes, coming: Iterator[bytes]) -> bytes:
        """Add to the present spool. Returns the rest of the block that did not fit, if any."""
        entry, rest = self._entry, b""
        with self._spools.path(entry).open("a+b") as file:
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
                durable.sync_folder(self._spools.folder)
                entry.since = time.time()
            entry.length = os.fstat(file.fileno()).st_size
            entry.tail = durable.tail(file, entry.length)
        return rest
