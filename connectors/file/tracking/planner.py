"""Decides for each file whether it is done, continued or read anew."""

from collections import deque
from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict

from headrace.connectors.file.reading import formats, json_values
from headrace.connectors.file.tracking.bundles import Bundles
from headrace.connectors.file.tracking.settling import Settling
from headrace.connectors.file.tracking.store import File, Store, Survey, Version, finish
from headrace.connectors.source import PlanOutdated, Split
from headrace.core import extraction
from headrace.core.errors import SourceError
from headrace.state.entries import Position, Progress, SplitEntry

MANY = 100
"""Past this many files, small ones are bundled."""
_SMALL = 256 * 1024
_GONE_BUT_KNOWN = 100


def version_of(entry: SplitEntry) -> Version | None:
    """Of a file that has a split of its own."""
    note = entry.note
    return Version(note["size"], note["digest"], note["seen"]) if "digest" in note else None


def is_open(entry: SplitEntry) -> bool:
    """Whether the file was being written, so that its last record is left for later."""
    return bool(entry.note.get("open"))


def obsolete(store: Store, splits: Sequence[Split], progress: Progress) -> list[str]:
    """Files that have gone, oldest first. Only new ones push them out, two for each, since their
    folder may be away for now."""
    if not (new := sum(s.name not in progress.splits for s in splits if version_of(s.entry))):
        return []
    planned = {split.name for split in splits}
    gone = sorted(
        (version.seen[2:], name)  # A local file's last change.
        for name, entry in progress.splits.items()
        if name not in planned
        and (version := version_of(entry))
        and not (store.may_hold(name) or progress.pending(name))
    )
    return [name for _, name in gone[:-_GONE_BUT_KNOWN][: 2 * new]]


class Planner:
    def __init__(self, settling: Settling, max_bytes: int, progress: Progress) -> None:
        self.store, self.options, self.progress = settling.store, settling.options, progress
        self.unfinished: list[str] = []
        """The files that were being written."""
        self._settling, self._layout, self._max_bytes = settling, settling.layout, max_bytes
        self._splits: list[tuple[str, Split]] = []

    def plan(self, files: list[File]) -> list[Split]:
        listed = {file.name for file in files}
        self._bundles = Bundles(self.progress, self.store, listed)
        known = {name for name, entry in self.progress.splits.items() if version_of(entry)}
        self._is_many = bool(self._bundles) or len(listed) + len(known - listed) > MANY
        for file in files:
            if file.name not in known and self._bundles.keep_if_still(file):
                continue
            try:
                self._plan(file)
            except (FileNotFoundError, PlanOutdated):
                continue  # It has just gone.
            except OSError as error:
                raise SourceError(f"{file.name} cannot be read: {error.strerror}") from error
        # Bundles come first among equals: one may hold the start of a file that has grown since.
        splits = [*self._bundles.splits(), *self._splits]
        return [split for _, split in sorted(splits, key=lambda s: s[0].replace("/", "\0"))]

    def _plan(self, file: File) -> None:
        name, entry = file.name, self.progress.splits.get(file.name)
        before = version_of(entry) if entry else self._bundles.find(name)
        is_same = before is not None and before.is_still(file)
        is_writing = False
        if not is_same or (entry and is_open(entry)):
            is_writing = self._settling.is_being_written(file)
        if is_writing:
            self.unfinished.append(name)
            if not self._layout(file).can_be_tailed:
                return
        if before and is_same:
            survey = Survey(before, kept=True)
        else:
            survey = self.store.survey(file, before)
        now = survey.version

        if before and survey.kept and now.size == before.size and not entry:
            self._bundles.keep(name, now)
        elif before and survey.kept and self._continue(file, entry, before, survey, is_writing):
            self._bundles.keep(name)
        else:
            self._bundles.drop(name)
            if entry or not (self._is_many and self._fits_a_bundle(file, now, is_writing)):
                self._own(file, now, is_writing, 1, self._replaced(name, before, entry))
            elif now.size:
                self._bundles.add(name, now)

    def _replaced(self, name: str, before: Version | None, entry: SplitEntry | None) -> str | None:
        if not (before and before.size):
            return None
        warning = f"{name} has been replaced, and is read from its start"
        if entry and (stop := self.progress.lowest(name)).mark < before.size:
            warning += f". Of its earlier content, record {stop.position} and on were not settled."
        return warning

    def _continue(
        self, file: File, entry: SplitEntry | None, before: Version, survey: Survey, held: bool
    ) -> bool:
        """Plans a file that starts with its earlier version, unless that does not help."""
        now, layout, start, last_row = survey.version, self._layout(file), None, None
        if now.size > before.size and layout.format not in formats.IN_LINES:
            # A small JSON file that was cut short has been settled as one dead letter.
            if not (
                entry and layout.format == "json" and before.size > 4 * json_values.WHOLE_BYTES
            ):
                return False
        elif now.size > before.size:
            went_on = layout.can_be_tailed and self._line_went_on(*survey.seam)
            if entry is None:
                if (start := self._end(file, before, is_open=went_on)) is None:
                    return False
            elif went_on and not is_open(entry):
                # Whatever has become of the first half of the last row, the whole is a record.
                last_row = self._end(file, before, is_open=True)
        split = self._own(file, now, held, start)
        if last_row is not None:
            split.rewind_to, split.entry.start = last_row, min(split.entry.start, last_row)
            split.resume = min(split.resume, Position(last_row, split.resume.mark))
        return True

    def _own(
        self,
        file: File,
        version: Version,
        is_writing: bool,
        start: int | None,
        warning: str | None = None,
    ) -> Split:
        """Gives it a split of its own. Without `start`, that goes on from the stored positions."""
        name = file.name
        note: dict[str, Any] = asdict(version) | ({"open": True} if is_writing else {})
        entry = SplitEntry(start or self.progress.splits[name].start, note)
        resume = Position(start, 0) if start else self.progress.lowest(name)
        split = Split(name, file.place, None, entry, resume, version.size, bool(start), warning)
        self._splits.append((name, split))
        if resume.mark < split.end:
            self._bundles.interrupt()
        return split

    def _fits_a_bundle(self, file: File, version: Version, is_writing: bool) -> bool:
        kind, packing = self._layout(file)
        if "\\x" in file.name:  # Not UTF-8, so the name does not lead back to the file.
            return False
        if kind in formats.DOCUMENTS and packing != ".zip":
            return version.size <= extraction.MAX_BYTES
        if version.size > _SMALL or not self._settling.is_watched:
            return version.size <= _SMALL and not is_writing
        # A watching job goes on past a damaged file, which would hold up the rest of a bundle.
        # Nor can a bundle leave a last row for later.
        end = self._end(file, version, is_open=False)
        return end is not None and not (
            is_writing and end != self._end(file, version, is_open=True)
        )

    def _end(self, file: File, version: Version, is_open: bool) -> int | None:
        """The number that follows the version's last record; None if it is damaged."""
        with finish(self.store.fetch(file.place, version)) as raw:
            rows = formats.read(raw, file.name, self.options, self._max_bytes, 1, is_open)
            try:
                last = deque(rows, maxlen=1)
            except PlanOutdated:
                raise
            except SourceError:
                return None
        return last[0].end if last else 1

    def _line_went_on(self, last: bytes, after: bytes) -> bool:
        width = self.options.line_break_bytes
        around = last[-width:].strip(b"\0"), after[:width].strip(b"\0")
        return bool(last) and {b"\r", b"\n"}.isdisjoint(around)
