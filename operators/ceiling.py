"""Stops a run in which nearly everything fails, before the whole source is dead-lettered."""

from collections import Counter, deque
from typing import Annotated

from pydantic import Field, PositiveInt

from headrace.core.errors import ErrorInfo, Stage
from headrace.core.outcomes import Counts
from headrace.core.settings import Settings

_WINDOW_IN_FLOORS = 20


class FailureCeiling(Settings):
    """When a run stops because nearly everything fails, as after a bad deploy."""

    rate: Annotated[float, Field(gt=0, le=1)] = 0.9
    """Of the recent records that were no duplicates, the share of dead letters that stops a run."""
    floor: PositiveInt = 1000
    """The rate counts only from this many dead letters on. Recent means twenty floors."""
    count: PositiveInt | None = None
    """Dead letters in one run that stop it, whatever their rate."""


class Ceiling:
    """One lane's watch. Recent means the last twenty floors of records, or the run so far."""

    def __init__(self, settings: FailureCeiling, lanes: int, counts: Counts) -> None:
        """`counts` is the lane's own tally, which it goes on changing."""
        self._settings, self._counts = settings, counts
        self._floor = -(-settings.floor // lanes)
        self._before = counts.read, counts.duplicate
        self._failures: deque[tuple[int, int, tuple[Stage, str | None, str], str]] = deque()
        self._total = 0

    def note(self, error: ErrorInfo) -> str | None:
        """Take a dead letter that has been counted. Returns why to stop, if it is one too many."""
        settings, counts, failures = self._settings, self._counts, self._failures
        self._total += 1
        # Not the error itself: twenty thousand stacks would be much to hold.
        cause = error.stage, error.step, error.type
        failures.append((counts.read, counts.duplicate, cause, error.message[:200]))
        start = max(counts.read - _WINDOW_IN_FLOORS * self._floor, self._before[0])
        while failures[0][0] <= start:
            self._before = failures.popleft()[:2]
        # The counts are known only at failures, so take the duplicates between two as even.
        (read_then, copies_then), (read_next, copies_next, _, _) = self._before, failures[0]
        copies_then += (copies_next - copies_then) * (start - read_then) // (read_next - read_then)
        read, copies = counts.read - start, counts.duplicate - copies_then

        if settings.count and self._total >= settings.count:
            found = f"{self._total:,} records have failed, which is failure_ceiling.count"
        # Among mostly duplicates, the same few bad records fail at every crawl.
        elif len(failures) >= max(self._floor, settings.rate * (read - copies), read / 3):
            found = f"{len(failures):,} of the last {read:,} records failed"
        else:
            return None
        leading, times = Counter(each[2] for each in failures).most_common(1)[0]
        message = next(each[3] for each in failures if each[2] == leading)
        example = ErrorInfo(stage=leading[0], step=leading[1], type=leading[2], message=message)
        return (
            f"{found}. The leading cause, {times:,} times, is in {example}. Mend that, and "
            "take the dead letters again with `headrace dlq redrive`; or raise failure_ceiling."
        )
