"""Which records are inside which steps, kept where it outlives the process.

A worker that dies or hangs can say nothing, so its supervisor reads this instead. A slot is four
numbers: the split, the offset, the step (from 1; 0 while the slot is free) and a serial.
"""

import mmap
import zlib
from array import array
from itertools import count
from pathlib import Path
from typing import NamedTuple, Self

SPLIT, OFFSET, STEP, SERIAL = range(4)
_WIDTH = 4

Place = tuple[int, int]
"""A record's `split_number` and offset."""


def split_number(name: str) -> int:
    return zlib.crc32(name.encode())


class Footprint(NamedTuple):
    split: int
    offset: int
    step: int
    serial: int


class Trail:
    """The first slot is for plain calls, whose callers write `cells` themselves to save time."""

    def __init__(self, memory: mmap.mmap | None = None) -> None:
        self.cells = memoryview(bytearray(8 * _WIDTH) if memory is None else memory).cast("q")
        self._free = list(range(_WIDTH, len(self.cells), _WIDTH))
        self._serials = count(1)

    @classmethod
    def create(cls, path: Path, slots: int) -> Self:
        with path.open("w+b") as file:
            # Written in full: on a full disk, touching a sparse page would kill the process.
            file.write(bytes(8 * _WIDTH * (slots + 1)))
            file.flush()
            return cls(mmap.mmap(file.fileno(), 0))

    def mark(self, place: Place, step: int = 0, slot: int = 0) -> None:
        cells = self.cells
        cells[slot + SPLIT], cells[slot + OFFSET] = place
        cells[slot + SERIAL], cells[slot + STEP] = next(self._serials), step

    def enter(self, place: Place, step: int) -> int:
        self.mark(place, step, slot := self._free.pop())
        return slot

    def leave(self, slot: int) -> None:
        self.cells[slot + STEP] = 0
        self._free.append(slot)


def read(path: Path) -> list[Footprint]:
    try:
        stored = path.read_bytes()
    except OSError:
        return []
    cells = array("q", stored[: len(stored) - len(stored) % (8 * _WIDTH)])
    slots = range(0, len(cells), _WIDTH)
    return [Footprint(*cells[slot : slot + _WIDTH]) for slot in slots if cells[slot + STEP]]
