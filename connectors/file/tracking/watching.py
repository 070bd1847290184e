"""`watch: true`: when it is worth planning again."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import xxhash

from headrace.connectors.file.tracking import bundles
from headrace.connectors.file.tracking.planner import is_open, version_of
from headrace.connectors.file.tracking.settling import PATIENCE, Settling
from headrace.connectors.file.tracking.store import File, Store, Version
from headrace.connectors.source import Split

_MARKER = "files-read"
# A large folder is looked at less often: these are the shares of a core and of the time.
_MOST_CPU, _MOST_TIME = 0.02, 0.1


def has_news(settling: Settling, files: Sequence[File], splits: Sequence[Split]) -> bool:
    planned: dict[str, Version | None] = {}
    for split in splits:
        if bundles.is_bundle(split.entry):
            planned |= {each.name: each.version for each in bundles.members(split.entry)}
    planned |= {split.name: version_of(split.entry) for split in splits}
    held = {split.name for split in splits if is_open(split.entry)}
    for file in files:
        if _is_same(settling.store, file, planned.get(file.name)):
            if file.name in held and not settling.is_being_written(file):
                return True
        elif settling.layout(file).can_be_tailed or not settling.is_being_written(file):
            return True
    return False


def _is_same(store: Store, file: File, before: Version | None) -> bool:
    if before is None:
        return file.size == 0 or (file.size is None and file.seen[:1] == [0])
    if not file.seen:
        with suppress(FileNotFoundError):
            return store.survey(file, None).version.digest == before.digest
    return before.is_still(file)


@dataclass
class Pace:
    """Keeps restarts for a busy file from starving the others: a plan is read to its end first."""

    has_planned: bool = False
    _plan: str = ""
    _planned_at: float = 0
    _look_at: float = 0

    def look(
        self, folder: Path, splits: Sequence[Split], every: float, ask: Callable[[], bool]
    ) -> bool:
        began, cpu = time.monotonic(), time.thread_time()
        if began < self._look_at:
            return False
        if (plan := _token(splits)) != self._plan:
            self._plan, self._planned_at = plan, began
        marker = folder / _MARKER
        is_read = marker.exists() and marker.read_text() == plan
        if not (is_read or began > self._planned_at + PATIENCE):
            return False
        try:
            return ask()
        finally:
            cpu, took = time.thread_time() - cpu, time.monotonic() - began
            self._look_at = began + max(every, cpu / _MOST_CPU, took / _MOST_TIME)


def mark_as_read(folder: Path, splits: Sequence[Split]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).write_text(_token(splits))


def _token(splits: Sequence[Split]) -> str:
    notes = [s.entry for s in splits if bundles.is_bundle(s.entry) or version_of(s.entry)]
    return xxhash.xxh3_128_hexdigest(msgspec.json.encode(notes))
