"""What a lane observes of itself beside its counts, for metrics. None of it is stored."""

import time
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field
from typing import Self

from headrace.core.errors import ErrorInfo

BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800, 3600, 86400)
"""Upper bounds, in seconds."""

# Error types come from users' code and from remote steps.
MOST_CAUSES = 100
_LONGEST_TYPE = 100


@dataclass
class Histogram:
    counts: list[int] = field(default_factory=lambda: [0] * (len(BUCKETS) + 1))
    """For each bucket alone, and then for what is beyond the last."""
    sum: float = 0.0

    def observe(self, seconds: float, times: int = 1) -> None:
        self.counts[bisect_left(BUCKETS, seconds)] += times
        self.sum += seconds * times

    def __add__(self, other: Self) -> "Histogram":
        counts = [a + b for a, b in zip(self.counts, other.counts, strict=True)]
        return Histogram(counts, self.sum + other.sum)


@dataclass
class Measures:
    """Since the commit before. They add up."""

    letters: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Dead letters by step (or stage) and error type."""
    retries: int = 0
    latency: Histogram = field(default_factory=Histogram)
    """From a record's timestamp, or else its reading, to its commit. One record stands for the
    hundred or so that were settled with it."""
    commit_time: Histogram = field(default_factory=Histogram)
    _settled: list[tuple[int, int]] = field(default_factory=list)

    def count_letter(self, error: ErrorInfo) -> None:
        place = error.step or error.stage
        if (cause := (place, error.type)) in self.letters:
            self.letters[cause] += 1
            return
        # Half a surrogate pair could not be served, and would cost every other metric too.
        kind = error.type[:_LONGEST_TYPE].encode(errors="replace").decode()
        self._add_letters((place, kind), 1)

    def count_settled(self, timestamp: int, records: int) -> None:
        self._settled.append((timestamp, records))

    def committed(self, seconds: float) -> None:
        self.commit_time.observe(seconds)
        now = time.time()
        for timestamp, records in self._settled:
            self.latency.observe(max(now - timestamp / 1000, 0), records)
        self._settled = []

    def __add__(self, other: Self) -> "Measures":
        both = Measures(
            self.letters.copy(),
            self.retries + other.retries,
            self.latency + other.latency,
            self.commit_time + other.commit_time,
        )
        for cause, count in other.letters.items():
            both._add_letters(cause, count)
        return both

    def _add_letters(self, cause: tuple[str, str], count: int) -> None:
        if cause not in self.letters and len(self.letters) >= MOST_CAUSES:
            cause = cause[0], "other"
        self.letters[cause] += count
