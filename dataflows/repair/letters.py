"""Reading a job's dead letters. Nothing here changes anything."""

import heapq
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from msgspec import Struct

from headrace.connectors.context import Context
from headrace.connectors.destination import StoredLetter
from headrace.core.errors import ConfigError
from headrace.dataflows.job import Job
from headrace.dataflows.repair import access
from headrace.dataflows.repair.home import letters_home
from headrace.state import requests

State = Literal["new", "queued", "redriven"]

_ID = re.compile(r"([0-9]{1,9}):([0-9]{1,18})")
_QUOTED = re.compile(rb""" (?:'[^']*'|"[^"]*")""")
_MOST_WORDINGS = 10
_MOST_CAUSES = 1000


@dataclass(frozen=True)
class Selection:
    """Which letters. All that is given must hold."""

    ids: Collection[str] = ()
    step: str | None = None
    """A step's name, or a stage."""
    error: str | None = None
    """A part of the error's type or message, in any letter case."""
    since: datetime | None = None
    until: datetime | None = None
    """When the record failed, with a time zone. `until` itself is left out."""
    state: State | None = None

    def matches(self, letter: "Letter") -> bool:
        error, when = letter.stored.letter.error, letter.stored.failed_at
        return (
            self.step in (None, error.step, error.stage)
            and self.state in (None, letter.state)
            and (not self.error or self.error.lower() in f"{error.type}: {error.message}".lower())
            and (not self.since or when >= self.since)
            and (not self.until or when < self.until)
        )


EVERY = Selection()


class Letter(Struct, frozen=True):
    stored: StoredLetter
    state: State

    @property
    def id(self) -> str:
        return f"{self.stored.part}:{self.stored.place}"


@dataclass
class Cause:
    step: str
    """Or the stage, outside the steps."""
    type: str
    message: str
    """Of its first letter."""
    example: str
    """That letter's id."""
    first_at: datetime
    last_at: datetime
    count: int = 0
    new: int = 0
    """Of the count, those that no redrive has taken."""


@dataclass
class Causes:
    """Letters by cause, in bounded memory."""

    total: int = 0
    new: int = 0
    _causes: dict[tuple[str, str, bytes], Cause] = field(default_factory=dict)
    _wordings: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, letter: Letter) -> Cause:
        error, when = letter.stored.letter.error, letter.stored.failed_at
        key = error.step or error.stage, error.type, wording_of(error.message)
        cause = self._causes.get(key) or self._place(*key, letter)
        if when > cause.last_at:
            cause.last_at = when
        elif when < cause.first_at:
            cause.first_at = when
        if letter.state == "new":
            cause.new += 1
            self.new += 1
        cause.count += 1
        self.total += 1
        return cause

    def ranked(self) -> list[Cause]:
        return sorted(self._causes.values(), key=lambda cause: -cause.count)

    def _place(self, step: str, type: str, wording: bytes, letter: Letter) -> Cause:
        """A cause of its own, while there is room for one."""
        message, when = letter.stored.letter.error.message, letter.stored.failed_at
        if (step, type) not in self._wordings and len(self._wordings) >= _MOST_CAUSES:
            step = type = "others"
        if (step, type, wording) not in self._causes:
            if self._wordings[step, type] < _MOST_WORDINGS:
                self._wordings[step, type] += 1
            else:
                message, wording = "(other messages)", b"0"  # No wording has a digit.
        if (cause := self._causes.get(key := (step, type, wording))) is None:
            cause = self._causes[key] = Cause(step, type, message[:1000], letter.id, when, when)
        return cause


def letters(job: Job, selection: Selection = EVERY) -> Iterator[Letter]:
    """Streams them, part by part and oldest first. An id that has no letter is an error."""
    context, ledger = job.connect()
    with closing(ledger):
        stored = access.look(job, ledger)
    found = read(job, context, stored, selection.ids)
    return found if selection == EVERY else filter(selection.matches, found)


def summary(job: Job, selection: Selection = EVERY) -> Causes:
    causes = Causes()
    for letter in letters(job, selection):
        causes.add(letter)
    return causes


def latest(job: Job, count: int, selection: Selection = EVERY) -> list[Letter]:
    """Oldest first."""
    found = letters(job, selection)
    return heapq.nlargest(count, found, lambda x: (x.stored.failed_at, x.stored.place))[::-1]


def read(
    job: Job, context: Context, stored: Mapping[str, bytes], ids: Collection[str]
) -> Iterator[Letter]:
    """These letters, or without ids all."""
    home, unseen = letters_home(job, context), places_of(ids)
    taken, waiting = requests.taken(stored, home), requests.waiting(stored, home)
    for found in job.outputs[-1].letters(context, stored, places_of(ids) or None):
        state: State = "new"
        if taken and found.place in taken.get(found.part, ()):
            state = "queued" if found.place in waiting.get(found.part, ()) else "redriven"
        if unseen:
            unseen[found.part].discard(found.place)
        yield Letter(found, state)
    if missing := [f"{part}:{place}" for part in unseen for place in sorted(unseen[part])]:
        more = f" and {len(missing) - 5:,} more" if len(missing) > 5 else ""
        raise ConfigError(
            f"{job.name} has no dead letter {', '.join(missing[:5])}{more} in {job.outputs[-1]}. "
            "`headrace dlq list` gives the ids."
        )


def wording_of(message: str) -> bytes:
    """What the messages of one cause have in common: all but their digits and quotations."""
    text = message[:200].encode().translate(None, b"0123456789")
    return _QUOTED.sub(b" ", text) if " '" in message or ' "' in message else text


def parse_id(text: str) -> tuple[int, int]:
    if not (match := _ID.fullmatch(text.strip())):
        raise ConfigError(f"{text[:40]!r} is not a letter's id, which looks like 0:17")
    return int(match[1]), int(match[2])


def places_of(ids: Iterable[str]) -> dict[int, set[int]]:
    places: dict[int, set[int]] = {}
    for part, place in map(parse_id, ids):
        places.setdefault(part, set()).add(place)
    return places
