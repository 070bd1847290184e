"""Which rows of a dataset are invalid, and why, from the dead letters of a pass."""

import heapq
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from headrace.connectors.destination import DeadLetter
from headrace.connectors.file import paths
from headrace.core.errors import ErrorInfo
from headrace.core.step import Step
from headrace.processors.rules.step import RulesStep
from headrace.processors.rules.violations import TransformFailed, ValidationFailed

MOST_PROBLEMS = 100
_LONGEST_MESSAGE = 500
_WHOLE_ROW = "(record)"


class Problem(Struct, frozen=True):
    file: str
    line: int
    field: str | None
    """None if it is about the row as a whole."""
    message: str

    def __str__(self) -> str:
        field = f"{self.field}: " if self.field else ""
        text = f"{self.file}:{self.line}: {field}{self.message}"
        # A message may quote a value, which must not steer the terminal.
        return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class Report(Struct):
    invalid_rows: int = 0
    passing_faults: int = 0
    """Of those, the rows that failed because something was unavailable."""
    problem_count: int = 0
    """A row may have several."""
    by_field: dict[str, int] = {}
    problems: list[Problem] = []
    """The first hundred, by file and line."""

    def lines(self, most: int = MOST_PROBLEMS) -> list[str]:
        shown = list(map(str, self.problems[:most]))
        more = self.problem_count - len(shown)
        return [*shown, f"and {more:,} more"] if more else shown


def make(letters: Iterable[DeadLetter], steps: Iterable[Step], folder: Path) -> Report:
    report, by_field = Report(), Counter[str]()
    ruled = "|".join(map(re.escape, [*_ruled_fields(steps), _WHOLE_ROW]))

    def problems() -> Iterator[Problem]:
        for letter in letters:
            report.invalid_rows += 1
            report.passing_faults += letter.error.passing
            file = letter.origin.topic
            if file.startswith("/"):
                file = paths.ledger_name(folder, Path(file))
            for field, message in _explain(letter.error, ruled):
                report.problem_count += 1
                if field and (field in by_field or len(by_field) < MOST_PROBLEMS):
                    by_field[field] += 1
                yield Problem(file, letter.origin.offset, field, message[:_LONGEST_MESSAGE])

    report.problems = heapq.nsmallest(MOST_PROBLEMS, problems(), key=lambda p: (p.file, p.line))
    report.by_field = dict(by_field.most_common())
    return report


def _explain(error: ErrorInfo, ruled: str) -> list[tuple[str | None, str]]:
    """Fields and messages. A letter has only the text of its violations, one after the other."""
    count, text = 1, error.message
    if error.type == ValidationFailed.__name__:
        if counted := re.match(r"(\d+) violations: ", text):
            count, text = int(counted[1]), text[counted.end() :]
        patterns = [ruled, rf"{ruled}|[^;:]+"]  # A JSON Schema names fields that no rule does.
    elif error.type == TransformFailed.__name__:
        patterns = [ruled]
    else:
        return [(None, str(error) if error.step else text)]
    for pattern in patterns:
        before, *found = re.split(rf"(?:^|; )({pattern}): ", text, maxsplit=count)
        if not before and len(found) == 2 * count:
            fields = [None if field == _WHOLE_ROW else field for field in found[::2]]
            return list(zip(fields, found[1::2], strict=True))
    return [(None, error.message)]


def _ruled_fields(steps: Iterable[Step]) -> Iterator[str]:
    for step in steps:
        if isinstance(step, RulesStep):
            definition = step.definition
            yield from (*definition.validations.field, *definition.transforms.field)
