"""Dead letters as the page shows them: by cause, and one in full."""

import heapq
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256

import msgspec
from msgspec import Struct

from headrace.console.private import Private, plain
from headrace.core import codec
from headrace.core.errors import InvalidRecord
from headrace.dataflows.job import Job
from headrace.dataflows.repair.letters import Cause, Causes, Letter, Selection, letters, wording_of

MOST_CHARACTERS = 200_000
"""Of a payload, on the page."""
_MOST_CAUSES = 100
_MOST_LATEST = 10


class CauseView(Struct):
    id: str
    step: str
    type: str
    message: Private
    count: int
    new: int
    last_at: datetime
    latest: list[str]
    """The ids of its newest letters."""


class Overview(Struct):
    total: int
    new: int
    causes: list[CauseView]


@dataclass(frozen=True)
class OfCause(Selection):
    """A letter's cause depends on those before it, so this must be shown every one in turn."""

    cause: str = ""
    _seen: Causes = field(default_factory=Causes)

    def matches(self, letter: Letter) -> bool:
        return _id(self._seen.add(letter)) == self.cause


def survey(job: Job) -> Overview:
    causes = Causes()
    latest: defaultdict[int, list[tuple[datetime, int, str]]] = defaultdict(list)
    for letter in letters(job):
        heap = latest[id(causes.add(letter))]
        push = heapq.heappush if len(heap) < _MOST_LATEST else heapq.heappushpop
        push(heap, (letter.stored.failed_at, letter.stored.place, letter.id))
    # What is still to be dealt with comes first.
    ranked = sorted(causes.ranked(), key=lambda cause: -cause.new)[:_MOST_CAUSES]
    views = [
        CauseView(
            _id(cause),
            plain(cause.step),
            plain(cause.type),
            Private(cause.message),
            cause.count,
            cause.new,
            cause.last_at,
            [each[-1] for each in sorted(latest[id(cause)], reverse=True)],
        )
        for cause in ranked
    ]
    return Overview(causes.total, causes.new, views)


def in_full(job: Job, letter_id: str) -> dict[str, object]:
    """All of it counts as a payload."""
    (letter,) = letters(job, Selection([letter_id]))
    record = letter.stored.letter
    origin, place = record.origin, f"line {record.origin.offset}"
    if origin.partition is not None:
        place = f"partition {origin.partition}, offset {origin.offset}"
    return {
        "id": letter.id,
        "state": letter.state,
        "failed_at": letter.stored.failed_at,
        "origin": plain(f"{origin.topic}, {place}"),
        "attempts": origin.attempts,
        "redrives": origin.redrives,
        "message": plain(record.error.message),
        "stack": plain(record.error.stack),
        "is_whole": letter.stored.is_whole,
        "key": _text(record.key),
        "headers": [(plain(name), _text(value)) for name, value in record.headers],
        "value": None if record.value is None else payload(record.value),
    }


def payload(value: bytes) -> dict[str, object]:
    """As text, since a browser would round big integers. Indenting leaves the digits alone."""
    size, is_binary = len(value), False
    try:
        value.decode()
        if size <= MOST_CHARACTERS:
            codec.decode(value)  # Indenting what nests without limit would take a lot of memory.
            value = msgspec.json.format(value, indent=2)
    except UnicodeDecodeError:
        is_binary = True
    except (InvalidRecord, msgspec.DecodeError):
        pass
    text = plain(value.decode(errors="backslashreplace"))
    is_cut = len(text) > MOST_CHARACTERS
    return {"text": text[:MOST_CHARACTERS], "size": size, "is_cut": is_cut, "is_binary": is_binary}


def _text(value: bytes | None) -> str | None:
    if value is None:
        return None
    return plain(value.decode(errors="backslashreplace"))[:MOST_CHARACTERS]


def _id(cause: Cause) -> str:
    named = cause.step, cause.type, wording_of(cause.message)
    return sha256(ascii(named).encode()).hexdigest()[:12]
