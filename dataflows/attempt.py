"""Follows one crew of workers from its start to its end."""

import logging
import threading
import time
from dataclasses import dataclass, field

from headrace.core.errors import HeadraceError, RunAborted
from headrace.dataflows.crew import Team
from headrace.dataflows.job import Job
from headrace.dataflows.messages import (
    FINISHED,
    PAUSE,
    RESUME,
    STOP,
    Death,
    Halt,
    LinkLost,
    Spent,
    Vitals,
)
from headrace.dataflows.tracker import Tracker
from headrace.dataflows.watcher import Watcher
from headrace.operators.committer import Checkpoint

log = logging.getLogger(__name__)

GRACE_SECONDS = 25
"""How long workers have to drain. Orchestrators commonly allow 30 s before they kill."""
_PAST_HANG_TIMEOUT = 60
_ABANDONED_SECONDS, _MOST_ABANDONED = 30, 200
_TIMEOUTS_TO_SETTLE = 10


class Stalled(RunAborted):
    """The workers are alive, and yet neither work nor wait for anything."""


@dataclass
class Attempt:
    job: Job
    crew: Team
    tracker: Tracker
    watcher: Watcher
    stop: threading.Event
    is_paused: bool

    faults: list[HeadraceError] = field(default_factory=list)
    death: tuple[int, Death] | None = None
    """Only one that came first: once a worker has gone, bytewax may abort the others anywhere."""
    wants_restart: bool = False
    """The workers were drained only so that they can start anew."""
    _deadline: float | None = None
    _abandoned_at: float | None = None

    def follow(self) -> None:
        while self.crew.is_working and time.monotonic() < (self._deadline or float("inf")):
            self.tracker.clock.tick()
            for worker, message in self.crew.listen(0.05):
                self._take(worker, message)
            if self._deadline is None:
                self._steer()

    def _take(self, worker: int, message: object) -> None:
        if isinstance(message, Checkpoint):
            self.tracker.update(worker, message)
        elif isinstance(message, Vitals):
            self.tracker.observe(worker, message)
        elif isinstance(message, Spent):
            self.tracker.usage = self.tracker.usage + message.usage
        elif message == STOP:
            self.stop.set()
        elif isinstance(message, Halt):
            self.faults.append(RunAborted(message.reason))
            self.stop.set()
        elif message == FINISHED:
            self.tracker.retire(worker)
        else:
            if isinstance(message, Death):
                if all(isinstance(fault, LinkLost) for fault in self.faults):
                    self.death = self.death or (worker, message)
            elif isinstance(message, HeadraceError):
                self.faults.append(message)
            # The others fall with it, and one of them may hold the real cause.
            self._deadline = min(self._deadline or float("inf"), time.monotonic() + 1)

    def _steer(self) -> None:
        tracker = self.tracker
        if tracker.is_paused != self.is_paused:
            self.is_paused = tracker.is_paused
            log.info("Paused on request" if self.is_paused else "Resumed on request")
            self.crew.tell(PAUSE if self.is_paused else RESUME)
        if (seconds := tracker.stalled_seconds) > self.job.hang_timeout + _PAST_HANG_TIMEOUT:
            self.faults.append(Stalled(f"the workers have stood still for {seconds:.0f} s"))
            self._deadline = time.monotonic()
            return
        ceiling, letters = self.job.failure_ceiling, tracker.counts.dead_lettered
        if ceiling and ceiling.count and letters - tracker.counts.redriven > ceiling.count:
            # Each lane stops at the count by itself; this is for all of them together.
            (step, error), _ = tracker.measures.letters.most_common(1)[0]
            found = f"{letters:,} records have failed, which is past failure_ceiling.count"
            self.faults.append(RunAborted(f"{found}. The leading cause is {error} in {step}."))
            self.stop.set()
        elif self.watcher.has_changed:
            log.info("There is more to read; restarting the workers")
            self.wants_restart = True
        elif self.crew.has_changed:
            log.info("The job's hosts have changed; restarting the workers")
            self.wants_restart = True
        elif self._has_stuck_calls():
            log.warning("Restarting the workers to be rid of calls that ran out of time")
            self.wants_restart = True
        if self.wants_restart or self.stop.is_set():
            log.info("Draining")
            self.crew.tell(STOP)
            self._deadline = time.monotonic() + GRACE_SECONDS

    def _has_stuck_calls(self) -> bool:
        """A thread that is blocked, or busy in C code, ends only with its process."""
        abandoned = sum(vitals.pulse.abandoned for vitals in self.tracker.vitals.values())
        now = self.tracker.clock.now
        is_lasting = abandoned and not self.tracker.pauses
        self._abandoned_at = (self._abandoned_at or now) if is_lasting else None
        seconds: float = _ABANDONED_SECONDS
        if abandoned and self.tracker.pending:
            # A restart takes back the attempts that are in doubt, so they need time to run out.
            seconds += _TIMEOUTS_TO_SETTLE * max(step.timeout or 0 for step in self.job.steps)
        return abandoned > _MOST_ABANDONED or now > (self._abandoned_at or now) + seconds
