"""What a run has done so far, gathered from its workers' checkpoints."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from headrace.connectors.source import Split
from headrace.core import pauses
from headrace.core.outcomes import Counts
from headrace.core.timing import Timings
from headrace.core.usage import Usage
from headrace.dataflows.messages import Vitals
from headrace.dataflows.owner import Plan
from headrace.dataflows.watchdog import AwakeClock
from headrace.operators.committer import Checkpoint
from headrace.operators.fingerprinter import shards_of_lane
from headrace.operators.measures import Measures
from headrace.state.requests import is_repair


@dataclass
class Summary:
    counts: Counts = field(default_factory=Counts)
    """Of this run alone."""
    complete: bool = False
    """False if a signal or a fault ended the run before its source ended."""
    seconds: float = 0.0
    timings: Timings = field(default_factory=Timings)
    pending: int = 0
    """Records that are left for the next run to try again. They are not in `counts`."""


class Tracker:
    """Written by the supervisor; any thread may read it."""

    def __init__(self) -> None:
        self.counts = Counts()
        self.totals = Counts()
        """For the job's whole life."""
        self.splits: Sequence[Split] = ()
        self.partitions: Sequence[Split] = ()
        """Those of the splits that are Kafka's."""
        self.unread = 0
        """What is unsettled of what the source held when it was planned, in its unit."""
        self.positions: dict[str, int] = {}
        """By split, the position that every lane has committed."""
        self.measures = Measures()
        self.usage = Usage()
        """Of models' endpoints. It is replaced, never changed in place."""
        self.vitals: dict[int, Vitals] = {}
        """Of the workers that are running."""
        self.restarts = 0
        self.committed_at: float | None = None
        self.is_paused = False
        """Set it to have the workers read nothing more, and clear it to have them go on."""
        self.is_following = False
        """Whether this host only lends its workers to another, which has the plan and figures."""
        self.is_drained = False
        """Whether a worker of the latest plan has finished."""
        self.clock = AwakeClock()
        self._beat_at: dict[int, float] = {}
        self._sound_from = self._sound_until = self._excused_at = 0.0
        self._moved_at = self._occupied_at = 0.0
        self._began = self._heard_at = time.monotonic()
        self._unfinished: dict[str, Split] = {}
        self._stored_pending = 0
        self._before: Counts | None = None
        self._earlier_timings = Timings()
        self._timings: dict[int, Timings] = {}
        self._marks: dict[str, int] = {}
        self._done = self._size = 0

    def follow(self, plan: Plan, workers: int) -> None:
        self._plan, self._workers = plan, workers
        self._earlier_timings, self._timings = self.timings, {}
        self._marks = {split.name: split.resume.mark for split in plan.splits}
        self._size = self._done + sum(max(s.end - s.resume.mark, 0) for s in plan.splits)
        self.positions = {split.name: split.resume.position for split in plan.splits}
        own = [split for split in plan.splits if not is_repair(split.name)]
        self._unfinished = {split.name: split for split in own if self.lag(split, split.end)}
        self.unread = sum(self.lag(split, split.end) for split in self._unfinished.values())
        self.partitions = [split for split in own if split.partition is not None]
        self.splits, self.is_drained = plan.splits, False
        self._sound_from = self._sound_until = self._moved_at = self.clock.tick()
        self._stored_pending = plan.progress.count_pending()
        self._count()

    def update(self, worker: int, checkpoint: Checkpoint) -> None:
        plan = self._plan
        shards = shards_of_lane(worker, min(self._workers, plan.most_lanes))
        plan.workers[str(worker)].counts = checkpoint.counts
        self._timings[worker] = checkpoint.timings
        self.measures += checkpoint.measures
        self.committed_at, self._moved_at = time.time(), self.clock.now
        for split, position in checkpoint.positions.items():
            plan.progress.advance(shards, split, position)
            lowest = plan.progress.lowest(split)
            self.positions[split] = lowest.position
            self._advance(split, lowest.mark)
        self._count()

    def observe(self, worker: int, vitals: Vitals) -> None:
        before, now, pulse = self.vitals.get(worker), self.clock.now, vitals.pulse
        self._heard_at = time.monotonic()
        self.vitals = self.vitals | {worker: vitals}
        if pulse.beats not in (None, before and before.pulse.beats):
            self._beat_at = self._beat_at | {worker: now}
            self._sound_until = now
        # Workers wait for each other, so one that has a reason to stand still excuses them all.
        if pulse.pauses or vitals.call_seconds is not None or pulse.beats is None:
            self._excused_at = now
        if pulse.pending or pulse.is_breaker_open or self.is_paused:
            self._occupied_at = now

    def retire(self, worker: int) -> None:
        self.is_drained = True
        self.vitals = {n: vitals for n, vitals in self.vitals.items() if n != worker}
        self._beat_at = {n: at for n, at in self._beat_at.items() if n != worker}

    def rest(self) -> None:
        """No worker is running."""
        self._count_pending()
        self.vitals, self._beat_at = {}, {}

    def lag(self, split: Split, end: int) -> int:
        return max(end - self._marks.get(split.name, split.resume.mark), 0)

    def unfinished(self, most: int) -> list[Split]:
        """The source's first splits that are short of their planned ends."""
        return list(islice(self._unfinished.values(), most))

    @property
    def timings(self) -> Timings:
        return sum(list(self._timings.values()), self._earlier_timings)

    @property
    def pauses(self) -> list[str]:
        """What the job is waiting out, if anything."""
        of_workers = [why for vitals in self.vitals.values() for why in vitals.pulse.pauses]
        return list(dict.fromkeys([*pauses.current(), *of_workers]))

    @property
    def pending(self) -> int:
        if vitals := self.vitals:
            return sum(each.pulse.pending for each in vitals.values())
        return self._stored_pending

    @property
    def stalled_seconds(self) -> float:
        """How long some lane has not moved, while none is in a step or waiting for anything."""
        now = self.clock.now
        return now - max(min(self._beat_at.values(), default=now), self._excused_at)

    @property
    def uncommitted_seconds(self) -> float:
        return self.clock.now - self._moved_at

    @property
    def unoccupied_seconds(self) -> float:
        """How long the lanes have had nothing to commit, to work on or to wait for."""
        return self.clock.now - max(self._moved_at, self._excused_at, self._occupied_at)

    @property
    def unheard_seconds(self) -> float:
        """By the real clock: the other stops with the supervisor that should be reading it."""
        return time.monotonic() - self._heard_at if self.vitals else 0.0

    @property
    def sound_seconds(self) -> float:
        """How long the latest workers were, or have been, in good health."""
        return self._sound_until - self._sound_from

    @property
    def fraction(self) -> float:
        """How much has been settled of what the source held at the start."""
        return min(self._done / self._size, 1.0) if self._size else 1.0

    def summary(self, complete: bool = False) -> Summary:
        self._count_pending()
        return Summary(
            self.counts, complete, time.monotonic() - self._began, self.timings, self.pending
        )

    def _advance(self, name: str, mark: int) -> None:
        gain = max(mark - self._marks[name], 0)
        if split := self._unfinished.get(name):
            self.unread -= min(gain, self.lag(split, split.end))
            if mark >= split.end:
                del self._unfinished[name]
        self._done += gain
        self._marks[name] += gain

    def _count_pending(self) -> None:
        """Not when it is asked for: it goes through every split, which only the writer may do."""
        self._stored_pending = self._plan.progress.count_pending() if self.splits else 0

    def _count(self) -> None:
        total = sum((worker.counts for worker in self._plan.workers.values()), Counts())
        self._before = self._before or total
        self.totals, self.counts = total, total - self._before
