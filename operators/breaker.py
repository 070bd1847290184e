"""Tells an outage of what a step depends on from records that are themselves at fault.

A failure is a record's own once the step has worked for another record since. Until then it is in
doubt: an outage refunds the attempt, and the record's last attempt has to wait.
"""

from collections import Counter
from collections.abc import Collection
from time import perf_counter

from headrace.core import pauses
from headrace.core.errors import ErrorInfo
from headrace.core.settings import Seconds, Settings
from headrace.operators.work import Pending

STREAK = 20
"""So many records that fail in a row, each for the first time, are an outage."""
_BRIEF_STREAK = 3
"""So many were likely a brief one, which costs a record one attempt at most."""

_FIRST_WAIT, _LONGEST_WAIT = 0.05, 5.0
_MOST_FRESH = 10
# A run of bad luck is over after a probe or two, and is not worth a line in the log.
_QUIET_SECONDS = 0.5


class CircuitBreaker(Settings):
    """Pauses the job through an outage of what a step depends on, and charges no record for it."""

    patience: Seconds = 3600
    """How long a record waits that may have met an outage, where the job cannot prove one: it
    cannot connect while other records get through, or there is no other record to go by."""


class Breaker:
    def __init__(self) -> None:
        self.outage: ErrorInfo | None = None
        """While it is open, the latest failure. Then only probes enter the steps."""
        self.is_watching = False
        """Whether it needs to hear of successes."""
        self.doubted: dict[Pending, tuple[ErrorInfo, float]] = {}
        self.cleared: list[Pending] | None = None
        """Set when doubts or an outage have ended: the records concerned. Retries takes them."""
        self._streaks: Counter[str | None] = Counter()
        self._opened_at = self._probed_at = 0.0
        self._probes = self._allowance = 0

    def failed(self, pending: Pending, error: ErrorInfo) -> bool:
        """Take a passing fault. Returns whether all speaks for its being the record's own."""
        was_vouched, pending.is_vouched, self.is_watching = pending.is_vouched, False, True
        if self.outage and error.step == self.outage.step:
            self.outage = error
        is_first = not (self.doubted.pop(pending, None) or pending.is_at_fault or pending.sat_out)
        self.doubted[pending] = error, perf_counter()
        if is_first:
            self._streaks[error.step] += 1
            if self._streaks[error.step] >= STREAK:
                self.open(error)
        return was_vouched and not self._streaks[error.step]

    def succeeded(self, steps: Collection[str | None], began: float) -> None:
        """These steps have worked, in an attempt that began then."""
        was_down = max([self._streaks.pop(step, 0) for step in steps], default=0) >= _BRIEF_STREAK
        if self.outage is None:
            earlier = []
            for pending, (error, failed_at) in self.doubted.items():
                if failed_at > began:
                    break
                if error.step in steps:
                    earlier.append(pending)
            for pending in earlier:
                if was_down:
                    pending.attempts = min(pending.attempts, pending.proven + 1)
                pending.proven, pending.is_at_fault = pending.attempts, True
                pending.is_vouched = True
                del self.doubted[pending]
            if earlier:
                self.cleared = [*(self.cleared or ()), *earlier]
        elif self.outage.step in steps and began > self._opened_at:
            self._close(self.outage)
        self.is_watching = bool(self.outage or self.doubted or self._streaks)

    def open(self, error: ErrorInfo) -> None:
        if self.outage is None:
            self.outage, self._probes, self._allowance = error, 0, 0
            self._opened_at = self._probed_at = perf_counter()

    def begin_probe(self) -> bool:
        """Whether it is time to try again. If so, a few new records may enter the steps too:
        without them, a long stretch of bad records would pass for an outage for ever."""
        assert self.outage
        wait = min(_FIRST_WAIT * (2 ** min(self._probes, 20) - 1), _LONGEST_WAIT)
        if perf_counter() < self._probed_at + wait:
            return False
        self._probes += 1
        self._probed_at, self._allowance = perf_counter(), min(self._probes, _MOST_FRESH)
        if perf_counter() > self._opened_at + _QUIET_SECONDS:
            pauses.begin(f"step {self.outage.step}", f"{self.outage.type}: {self.outage.message}")
        return True

    @property
    def lets_through(self) -> bool:
        return self.outage is None or self._allowance > 0

    def admit(self) -> bool:
        """Whether a new record may enter the steps. If so, it is counted."""
        admitted = self.lets_through
        self._allowance -= admitted and self.outage is not None
        return admitted

    def _close(self, outage: ErrorInfo) -> None:
        pauses.end(f"step {outage.step}")
        for pending in self.doubted:
            pending.attempts, pending.sat_out = pending.proven, True
        self.cleared = [*(self.cleared or ()), *self.doubted]
        self.outage, self.doubted = None, {}
