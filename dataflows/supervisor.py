"""Runs a job: plans it, starts its workers, and sees them to the end."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing

from headrace.connectors.source import PlanOutdated
from headrace.core import pauses
from headrace.core.errors import (
    ClusterDown,
    DestinationError,
    HeadraceError,
    RunAborted,
    RunInterrupted,
)
from headrace.dataflows.attempt import Attempt, Stalled
from headrace.dataflows.crew import Crew, Team
from headrace.dataflows.hosts.member import take_part
from headrace.dataflows.hosts.roster import Roster
from headrace.dataflows.job import Job
from headrace.dataflows.links import free_addresses
from headrace.dataflows.messages import Assignment, Death, HostLost, LinkLost
from headrace.dataflows.owner import Owner, Plan
from headrace.dataflows.quarantine import Quarantine
from headrace.dataflows.restarts import Restarts
from headrace.dataflows.signals import Signals
from headrace.dataflows.tracker import Summary, Tracker
from headrace.dataflows.watcher import Watcher
from headrace.state.ledger import Fenced, Refused
from headrace.state.lock import lock_folder

log = logging.getLogger(__name__)

# A worker may be fenced by a transaction's timeout. Planning again shows whether the job is ours.
_MENDED_BY_RESTART = (PlanOutdated, Fenced, LinkLost, HostLost, Stalled)
_KILLED_TOO = "was killed with its supervisor, which a container is when memory runs out"


def run(
    job: Job,
    *,
    workers: int,
    drain: bool,
    stop: threading.Event | None,
    tracker: Tracker | None,
    roster: Roster | None = None,
) -> Summary:
    """For a stream, or one pass of a dataset. `modes.run` has the defaults and the contract."""
    job.check_workers(workers)
    tracker, signals = tracker or Tracker(), Signals(stop or threading.Event())

    def supervise(muster: Callable[[], Team]) -> Summary:
        with closing(Owner(job)) as owner:
            return tracker.summary(_Supervisor(job, drain, owner, tracker, signals).run(muster))

    try:
        with lock_folder(job.state_folder) as lock, signals.answered():
            if roster:
                return take_part(job, roster, workers, lock, tracker, signals, supervise)
            return supervise(lambda: Crew(job, free_addresses(workers), lock))
    except RunInterrupted:
        return tracker.summary()
    except HeadraceError as error:
        error.counts = tracker.counts
        raise
    finally:
        tracker.rest()


class _Supervisor:
    def __init__(
        self, job: Job, drain: bool, owner: Owner, tracker: Tracker, signals: Signals
    ) -> None:
        self._job, self._drain, self._owner, self._tracker = job, drain, owner, tracker
        self._signals, self._stop = signals, signals.stop
        self._quarantine, self._restarts = Quarantine(job), Restarts(tracker)
        self._has_begun = False

    def run(self, muster: Callable[[], Team]) -> bool:
        """Returns whether the source ended. The workers start again, all together, whenever one
        has died or the plan must change."""
        while not self._stop.is_set():
            with closing(muster()) as crew:
                attempt = self._attempt(crew)
            self._tracker.rest()
            if attempt.faults or attempt.death:
                self._stop.wait(self._recover(attempt))
            elif crew.is_working:
                log.warning("The workers did not drain in time; their last work will be repeated")
            elif self._stop.is_set() or not attempt.wants_restart:
                complete = not self._stop.is_set()
                self._owner.end()
                return complete
        return False

    def _attempt(self, crew: Team) -> Attempt:
        job, tracker, quarantine = self._job, self._tracker, self._quarantine
        workers = len(crew.addresses)
        job.check_workers(workers)
        plan = self._plan(workers)
        tracker.follow(plan, workers)
        quarantine.follow(plan.splits)
        for footprints in crew.leftovers:
            quarantine.examine(Death("WorkerKilled", _KILLED_TOO, footprints=footprints))

        is_paused = tracker.is_paused
        shared = plan.splits, self._drain, quarantine.condemned, quarantine.suspects, is_paused
        crew.assign([Assignment(plan.run_id, n, crew.addresses, *shared) for n in range(workers)])
        log.info("Running %s on %d worker(s)", job.name, workers)
        owner = self._owner
        watcher = Watcher(job.source, owner.context, tracker, not self._drain, owner.doorbell())
        attempt = Attempt(job, crew, tracker, watcher, self._stop, is_paused)
        try:
            with self._signals.draining():
                attempt.follow()
        finally:
            watcher.close(patience=3)
        return attempt

    def _plan(self, workers: int) -> Plan:
        """At the first start, a cluster that does not answer is more likely a mistake."""
        while True:
            try:
                plan = self._owner.begin(workers, self._drain)
            except ClusterDown as error:
                if not self._has_begun:
                    raise
                pauses.begin("Kafka", str(error))
                if self._stop.wait(1):
                    raise RunInterrupted from None
            else:
                pauses.end("Kafka")
                self._has_begun = True
                return plan

    def _recover(self, attempt: Attempt) -> float:
        """Returns how long to wait before the next attempt. Raises if there is to be none."""
        faults = sorted(attempt.faults, key=lambda fault: isinstance(fault, LinkLost))
        for fault in faults:
            if not isinstance(fault, (*_MENDED_BY_RESTART, Refused, ClusterDown)):
                raise fault
        self._tracker.restarts += 1
        if refusals := [fault for fault in faults if isinstance(fault, Refused)]:
            reasons = {record: why for each in refusals for record, why in each.reasons.items()}
            if reasons.keys() <= self._quarantine.condemned.keys():
                raise DestinationError(f"a dead letter cannot be written: {refusals[0]}")
            log.warning("Restarting the workers to dead-letter what was refused: %s", refusals[0])
            self._quarantine.refuse(reasons)
            return 0

        found_poison = False
        if attempt.death:
            worker, death = attempt.death
            faults.insert(0, RunAborted(f"worker {worker} {death.reason}\n{death.stack}".strip()))
            found_poison = self._quarantine.examine(death)
        fault = faults[0]
        wait = 1 if isinstance(fault, ClusterDown) else self._restarts.allow(fault, found_poison)
        log.warning("Restarting the workers: %s", fault)
        return wait
