"""Statistics of how long steps take."""

import csv
import io
import math
from collections.abc import Iterator, Mapping

import numpy as np
from msgspec import Struct


class Stats(Struct, frozen=True):
    """A summary of durations, in seconds."""

    count: int
    sum: float
    min: float
    max: float
    squared_error: float

    @property
    def mean(self) -> float:
        return self.sum / self.count

    @property
    def std(self) -> float:
        """The population standard deviation."""
        return math.sqrt(self.squared_error / self.count)

    def __add__(self, other: "Stats") -> "Stats":
        count = self.count + other.count
        between = (self.mean - other.mean) ** 2 * self.count * other.count / count
        return Stats(
            count,
            self.sum + other.sum,
            min(self.min, other.min),
            max(self.max, other.max),
            self.squared_error + other.squared_error + between,
        )


_COLUMNS = ("mean", "std", "min", "max", "sum")


class Timings(Mapping[str, Stats]):
    """Statistics by key: a step's name, `step:stopwatch`, or `total` for all steps together."""

    def __init__(self, stats: Mapping[str, Stats] | None = None) -> None:
        self._stats = dict(stats or {})

    def __getitem__(self, key: str) -> Stats:
        return self._stats[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._stats)

    def __len__(self) -> int:
        return len(self._stats)

    def __add__(self, other: "Timings") -> "Timings":
        both = {key: self[key] + stats if key in self else stats for key, stats in other.items()}
        return Timings({**self, **both})

    def as_dict(self) -> dict[str, dict[str, float]]:
        return {
            key: {column: getattr(stats, column) for column in ("count", *_COLUMNS)}
            for key, stats in self.items()
        }

    def table(self) -> str:
        width = max(map(len, [*self, "key"]))
        lines = [f"{'key':{width}}" + "".join(f"{name:>12}" for name in ("count", *_COLUMNS))]
        for key, stats in self.items():
            cells = "".join(f"{_readable(getattr(stats, name)):>12}" for name in _COLUMNS)
            lines.append(f"{key:{width}}{stats.count:>12,}{cells}")
        return "\n".join(lines)

    def csv(self) -> str:
        """One row per key, in seconds."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["key", "count", *_COLUMNS])
        for key, row in self.as_dict().items():
            # A remote processor names its own stopwatches; a spreadsheet must not run the name.
            writer.writerow(["'" + key if key[:1] in "=+-@\t\r" else key, *row.values()])
        return text.getvalue()


def _readable(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} µs"


class Samples:
    """Raw durations, which are cheap to add one by one and to summarise in bulk."""

    # Stopwatch names come from users' code, and may be made from the data.
    _MAX_KEYS = 1000

    def __init__(self) -> None:
        self._by_key: dict[str, list[float]] = {}
        self._timings = Timings()

    def of(self, key: str) -> list[float]:
        """The list to append this key's durations to."""
        if key not in self._by_key and len(self._by_key) >= self._MAX_KEYS:
            key = "other"
        return self._by_key.setdefault(key, [])

    def summarise(self) -> Timings:
        """All durations so far. Call it now and then: it frees the raw ones."""
        fresh = {}
        for key, samples in list(self._by_key.items()):
            # Another thread may be appending, so drop only what has been taken.
            if len(seconds := np.fromiter(samples, float, len(samples))):
                del samples[: len(seconds)]
                spread = float(seconds.var()) * len(seconds)
                low, high = float(seconds.min()), float(seconds.max())
                fresh[key] = Stats(len(seconds), float(seconds.sum()), low, high, spread)
        self._timings += Timings(fresh)
        return self._timings
