"""Small files in their thousands share splits, so that a commit records one position for many.

A bundle's entry lists its files. A position in it is `SLOT * place in the list + line`.
"""

import base64
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, repeat

import msgspec
from msgspec import Struct

from headrace.connectors.file.tracking.store import File, Store, Version
from headrace.connectors.source import Split
from headrace.core.errors import StateError
from headrace.state.entries import Position, Progress, SplitEntry

SLOT = 10**12
FORMAT = 1

_MOST_FILES = 1000
# With base64, this keeps an entry well within a Kafka ledger's limit of 500 KB.
_MOST_NAME_BYTES = 150_000


class Member(Struct, array_like=True, gc=False):
    name: str
    """Empty once this version of the file has gone. Its place and size still count."""
    version: Version


@dataclass
class BundleSplit(Split):
    absent: frozenset[int] = frozenset()
    """The places of files that were not there to be read, which a replay must pass over."""


def is_bundle(entry: SplitEntry) -> bool:
    return "bundle" in entry.note


def members(entry: SplitEntry) -> list[Member]:
    if entry.note["bundle"] != FORMAT:
        raise StateError("the ledger lists its files in a later format. Use a later Headrace.")
    packed = zlib.decompress(base64.b64decode(entry.note["files"]))
    return msgspec.msgpack.decode(packed, type=list[Member])


@dataclass
class _Bundle:
    name: str
    resume: Position
    members: list[Member] = field(default_factory=list)
    entry: SplitEntry | None = None
    """None if it has to be written again."""
    anew: bool = False
    kept: set[int] = field(default_factory=set)
    name_bytes: int = 0
    is_begun: bool = False

    @property
    def unread(self) -> range:
        return range(self.resume.position // SLOT, len(self.members))

    @property
    def has_room(self) -> bool:
        return len(self.members) < _MOST_FILES and self.name_bytes < _MOST_NAME_BYTES

    def drop(self, slot: int) -> None:
        self.members[slot].name, self.entry = "", None
        self.kept.discard(slot)
        # This is how a plan shows the change. Where nothing has been read, it forgets nothing.
        self.anew |= not self.is_begun


class Bundles:
    """Is told of each file, in the order of their names, and then gives the splits."""

    def __init__(self, progress: Progress, store: Store, listed: set[str]) -> None:
        self._store, self._listed = store, listed
        self._bundles: dict[str, _Bundle] = {}
        self._places: dict[str, tuple[_Bundle, int]] = {}
        for name, entry in progress.splits.items():
            if is_bundle(entry):
                bundle = self._bundles[name] = _Bundle(
                    name, progress.lowest(name), members(entry), entry
                )
                bundle.is_begun = any(progress.admitted(name))
                names = [member.name for member in bundle.members]
                bundle.name_bytes = len("".join(names).encode())
                self._places.update(zip(names, zip(repeat(bundle), count()), strict=False))
        self._filling: _Bundle | None = None
        self._spare = self._spares()

    def __bool__(self) -> bool:
        return bool(self._bundles)

    def find(self, name: str) -> Version | None:
        place = self._places.get(name)
        return place[0].members[place[1]].version if place else None

    def keep_if_still(self, file: File) -> bool:
        """The short way for a file that has not been touched."""
        if place := self._places.get(file.name):
            bundle, slot = place
            if bundle.members[slot].version.is_still(file):
                bundle.kept.add(slot)
                return True
        return False

    def keep(self, name: str, version: Version | None = None) -> None:
        """The file still starts with what its bundle lists, if it is in one."""
        if place := self._places.get(name):
            bundle, slot = place
            bundle.kept.add(slot)
            if version and version != bundle.members[slot].version:
                bundle.members[slot].version, bundle.entry = version, None

    def drop(self, name: str) -> None:
        if place := self._places.pop(name, None):
            place[0].drop(place[1])

    def add(self, name: str, version: Version) -> None:
        if not (self._filling and self._filling.has_room):
            self._filling = next(self._spare)
        bundle = self._filling
        bundle.kept.add(len(bundle.members))
        bundle.members.append(Member(name, version))
        bundle.name_bytes += len(name.encode())
        bundle.entry = None

    def interrupt(self) -> None:
        """A file with a split of its own is to be read between the last one added and the next."""
        self._filling = None

    def splits(self) -> Iterator[tuple[str, Split]]:
        """Each with the name of the next file that it will read."""
        for bundle in self._bundles.values():
            if not bundle.kept and bundle.entry:
                continue  # Untouched, since its folder may only be away for now.
            for slot in bundle.unread:
                # The position is about to pass it, so it must count as new if it comes back.
                if slot not in bundle.kept and bundle.members[slot].name:
                    bundle.drop(slot)
            if bundle.entry is None:
                packed = zlib.compress(msgspec.msgpack.encode(bundle.members), 1)
                note = {"bundle": FORMAT, "files": base64.b64encode(packed).decode()}
                bundle.entry = SplitEntry(0, note)
            size = sum(member.version.size for member in bundle.members)
            name, entry = bundle.name, bundle.entry
            unread = (bundle.members[slot].name for slot in bundle.unread)
            split = BundleSplit(name, name, None, entry, bundle.resume, size, bundle.anew)
            split.absent = frozenset(range(len(bundle.members))) - bundle.kept
            yield next(filter(None, unread), ""), split

    def _spares(self) -> Iterator[_Bundle]:
        """Those with room, then those whose files have all gone, and only then new ones."""
        old = list(self._bundles.values())
        yield from (bundle for bundle in old if bundle.has_room and not bundle.unread)
        emptied = (bundle.name for bundle in old if self._has_gone(bundle))
        unused = (name for n in count(1) if (name := f"[files {n}]") not in self._bundles)
        for names in (emptied, unused):
            for name in names:
                self._bundles[name] = _Bundle(name, Position(0, 0), anew=True)
                yield self._bundles[name]

    def _has_gone(self, bundle: _Bundle) -> bool:
        names = [member.name for member in bundle.members if member.name]
        return self._listed.isdisjoint(names) and not any(map(self._store.may_hold, names))
