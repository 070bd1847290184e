"""Queues dead letters for their job to take again."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field

from headrace.connectors.context import Context
from headrace.connectors.destination import StoredLetter
from headrace.core import codec
from headrace.core.errors import ConfigError, InvalidRecord
from headrace.dataflows.job import Job
from headrace.dataflows.repair import access
from headrace.dataflows.repair.corrections import MAX_BYTES, Correction, document_of, one_line
from headrace.dataflows.repair.home import letters_home
from headrace.dataflows.repair.letters import EVERY, Causes, Letter, Selection, places_of, read
from headrace.dataflows.repair.refetch import Refetcher
from headrace.state import requests
from headrace.state.ranges import Ranges
from headrace.state.requests import Content, Request

_MOST_NAMED = 20


@dataclass
class Redrive:
    request: int | None = None
    """Its number; None if nothing was queued."""
    causes: Causes = field(default_factory=Causes)
    """Of the letters that were queued, or in a dry run would be."""
    corrected: int = 0
    already_taken: int = 0
    """Selected letters that an earlier redrive has."""
    cut: int = 0
    """Selected letters that were left, since neither they nor the source have the whole record."""
    cut_ids: list[str] = field(default_factory=list)
    """The first few."""
    has_more: bool = False
    """A limit left some for another time."""

    @property
    def queued(self) -> int:
        return self.causes.total


def redrive(
    job: Job,
    selection: Selection = EVERY,
    *,
    limit: int | None = None,
    dry_run: bool = False,
    corrections: Mapping[str, Correction] | None = None,
) -> Redrive:
    """Take each selected letter that no redrive has taken. It returns once they are queued.

    With `corrections`, which are by id, no other letter is taken.
    """
    access.require_stream(job)
    if corrections is not None and (others := set(selection.ids) - set(corrections)):
        raise ConfigError(f"the corrections have nothing for the letter {min(others)}")
    context, ledger = job.connect()

    def decide(stored: dict[str, bytes]) -> tuple[requests.Changes, Redrive]:
        draft = _Draft(job, context, stored, corrections or {})
        ids = selection.ids or list(corrections or ())
        for letter in read(job, context, stored, ids) if ids or corrections is None else ():
            is_taken = letter.state != "new"
            if selection.matches(letter):
                draft.result.already_taken += is_taken
                if not is_taken and (draft.result.queued == limit or draft.size > MAX_BYTES):
                    draft.result.has_more = True
                    if not ids:  # Otherwise the rest are still to be checked.
                        break
                elif not is_taken:
                    is_taken = draft.take(letter)
            if not ids:
                draft.passed(letter.stored, is_taken)
        return ({} if dry_run else draft.changes()), draft.result

    places_of(selection.ids)  # A mistyped id need not disturb another command.
    with closing(ledger):
        return decide(access.look(job, ledger))[1] if dry_run else access.queue(job, ledger, decide)


class _Draft:
    def __init__(
        self,
        job: Job,
        context: Context,
        stored: Mapping[str, bytes],
        corrections: Mapping[str, Correction],
    ) -> None:
        self.result, self.size = Redrive(), 0
        self._stored, self._corrections = stored, corrections
        self._home = letters_home(job, context)
        self._max_bytes = context.max_record_bytes
        self._refetcher = Refetcher(job, context, stored)
        self._places: defaultdict[int, Ranges] = defaultdict(Ranges)
        self._spent: defaultdict[int, Ranges] = defaultdict(Ranges)
        self._seen_to: dict[int, int] = {}
        self._contents: requests.Contents = {}

    def take(self, letter: Letter) -> bool:
        stored, result = letter.stored, self.result
        content = None if stored.is_whole else self._refetcher.fetch(stored.letter)
        if (value := self._corrected(letter)) is not None:
            envelope = content or stored.letter
            content = Content(value, envelope.key, envelope.headers, True)
            result.corrected += 1
        if content:
            self._contents.setdefault(stored.part, {})[stored.place] = content
            self.size += len(content.value or b"")
        elif not stored.is_whole:
            result.cut += 1
            result.cut_ids += [letter.id] * (result.cut <= _MOST_NAMED)
            return False
        self._places[stored.part].append(stored.place, stored.place + 1)
        result.causes.add(letter)
        return True

    def passed(self, letter: StoredLetter, is_taken: bool) -> None:
        """Given every letter in turn. Places that hold none count as taken, which joins ranges
        across transaction markers, other jobs' letters and all that has expired."""
        part, place = letter.part, letter.place
        if is_taken or part not in self._seen_to:
            self._spent[part].append(self._seen_to.get(part, 0), place + is_taken)
        self._seen_to[part] = place + 1

    def changes(self) -> requests.Changes:
        if not self._places:
            return {}
        self.result.request = number = requests.last(self._stored) + 1
        parts = {str(part): places.pack() for part, places in self._places.items()}
        taken = requests.taken(self._stored, self._home)
        for part in {*self._places, *self._spent}:
            taken[part] = taken.get(part, Ranges()) | self._places[part] | self._spent[part]
        added = requests.add(Request(number, "redrive", parts, self._home), self._contents)
        return added | requests.take(self._stored, self._home, taken)

    def _corrected(self, letter: Letter) -> bytes | None:
        given = self._corrections.get(letter.id)
        if not given or (not given.is_document and given.value == letter.stored.letter.value):
            return None
        try:
            codec.decode(given.value or b"null", self._max_bytes)
        except InvalidRecord as error:
            raise ConfigError(f"{given.where}, for the letter {letter.id}: {error}") from None
        is_same = given.is_document and one_line(given.value or b"") == document_of(letter)
        return None if is_same else given.value
