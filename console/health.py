"""Tells a hung job from one that is idle, paused, restoring or waiting out an outage."""

from headrace.console.snapshot import Health
from headrace.console.soundings import Soundings
from headrace.core.step import step_names
from headrace.dataflows.job import Job
from headrace.dataflows.remains import Remains
from headrace.dataflows.tracker import Tracker

PATIENCE_SECONDS = 60.0
"""How long a job may stand still for no reason. A long `hang_timeout` raises it."""
_HANG_TIMEOUT_SHARE = 0.2
_PAST_TIMEOUT = 15
_IDLE_SECONDS = 5


def judge(job: Job, tracker: Tracker, soundings: Soundings, lag: int) -> Health:
    patience = max(PATIENCE_SECONDS, job.hang_timeout * _HANG_TIMEOUT_SHARE)
    vitals = list(tracker.vitals.values())
    if (silence := tracker.unheard_seconds) > patience:
        return Health("hung", f"the supervisor has not looked at its workers for {silence:.0f} s")
    if outages := _outages(tracker, soundings):
        return Health("waiting", f"waiting for {'; '.join(outages)}")
    if why := _stuck_call(job, tracker, patience) or _standstill(tracker, soundings, patience):
        return Health("hung", why)
    if tracker.is_drained:
        return Health("stopping", "the workers are finishing, to end the run or to start anew")
    if not vitals:
        again = f", after {tracker.restarts:,} restart(s)" if tracker.restarts else ""
        return Health("starting", f"planning the run and starting its workers{again}")
    if restoring := sum(each.pulse.beats is None for each in vitals):
        return Health("restoring", f"{restoring} worker(s) are loading fingerprints and steps")
    if tracker.is_paused:
        return Health("paused", "paused on request")
    return _activity(tracker, lag)


def _outages(tracker: Tracker, soundings: Soundings) -> list[str]:
    # A step's pause ends with its error's message, which may quote a record.
    found = [
        ": ".join(why.split(": ")[:2]) if why.startswith("step ") else why for why in tracker.pauses
    ]
    if (outage := soundings.outage) and not any(why.startswith("Kafka") for why in found):
        found.append(outage)
    if any(each.pulse.is_breaker_open for each in tracker.vitals.values()):
        steps = [why for why in found if why.startswith("step ")]
        found = [why for why in found if why not in steps]
        found += [f"{why} (the circuit breaker is open)" for why in steps or ["a failing step"]]
    return list(dict.fromkeys(found))


def _stuck_call(job: Job, tracker: Tracker, patience: float) -> str | None:
    for worker, vitals in tracker.vitals.items():
        if (age := vitals.call_seconds or 0) <= min(patience, _PAST_TIMEOUT):
            continue
        # Which of its calls is the oldest is not known, so all must be overdue.
        entered = {footprint.step for footprint in Remains(job, worker).footprints()}
        steps = {
            name: step.timeout
            for number, (name, step) in enumerate(
                zip(step_names(job.steps), job.steps, strict=True), 1
            )
            if step.enabled and (number in entered or not entered)
        }
        limit = max((t + _PAST_TIMEOUT if t else patience for t in steps.values()), default=age)
        has_timeouts = all(steps.values())
        if age > limit and (has_timeouts or tracker.uncommitted_seconds > patience):
            how = "far past its timeout" if has_timeouts else "and nothing else has been settled"
            return f"worker {worker} has been in step {' or '.join(steps)} for {age:.0f} s, {how}"
    return None


def _standstill(tracker: Tracker, soundings: Soundings, patience: float) -> str | None:
    # A host that only lends workers cannot see what the others' workers are waiting for.
    if not (tracker.splits and tracker.vitals):
        return None
    if (seconds := tracker.stalled_seconds) > patience:
        return f"a worker has stood still for {seconds:.0f} s, in no step and waiting for nothing"
    if (seconds := min(tracker.unoccupied_seconds, soundings.behind_seconds)) > patience:
        return f"Kafka has records for the job, but none has been read for {seconds:.0f} s"
    return None


def _activity(tracker: Tracker, lag: int) -> Health:
    if tracker.is_following:
        return Health("running", "its workers are running; the leading host has the job's figures")
    quiet = tracker.uncommitted_seconds
    if pending := tracker.pending:
        since = f", and nothing has been committed for {quiet:.0f} s" * (quiet > _IDLE_SECONDS)
        return Health("running", f"{pending:,} record(s) are pending{since}")
    is_in_step = any(each.call_seconds is not None for each in tracker.vitals.values())
    if lag or is_in_step or (tracker.committed_at and quiet < _IDLE_SECONDS):
        return Health("running", "processing records")
    return Health("idle", "there is nothing to read")
