"""How a job is doing, in a word and a sentence."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from headrace.console.history import Span
from headrace.console.private import Private, plain
from headrace.console.snapshot import Snapshot
from headrace.dataflows import Job, Status

WINDOW_SECONDS = 60
FAILING_SHARE = 0.05
_FEWEST_FAILURES = 3
# Lag must have grown for so long, and by so much of the job's own work, to be more than a burst.
_GROWING_SECONDS, _GROWING_SHARE = 30, 0.1


class Verdict(Struct):
    level: Literal["good", "quiet", "warn", "bad"]
    title: str
    summary: str
    details: list[Private] = []


CHECKING = Verdict("quiet", "Checking", "Reading the job's state…")


def of_fault(title: str, summary: str, problem: object) -> Verdict:
    return Verdict("bad", title, summary, [Private(problem)])


def of_run(live: Snapshot, recent: Span | None) -> Verdict:
    state, reason = live.health.state, plain(live.health.reason)
    sentence = f"{reason[:1].upper()}{reason[1:].rstrip('.')}."
    if state == "hung":
        return Verdict("bad", "Hung", sentence)
    if state == "waiting":
        details = [Private(why) for why in live.pauses if why not in reason]
        return Verdict("warn", _waiting_title(live.pauses), sentence, details)
    if live.is_paused:
        return Verdict("warn", "Paused", "It reads nothing until it is resumed.")
    before = recent and recent.first.live
    if before and (restarts := live.restarts - before.restarts) > 1:
        summary = f"Its workers have restarted {restarts} times in a minute. The log says why."
        return Verdict("warn", "Restarting", summary)
    if state in ("starting", "restoring", "stopping"):
        return Verdict("quiet", state.capitalize(), sentence)
    if trouble := recent and _trouble(recent, live.unit):
        return trouble
    if state == "idle":
        return Verdict("good", "Healthy", "Caught up, and waiting for records.")
    return Verdict("good", "Healthy", sentence if _is_quiet(recent) else "Records are flowing.")


def of_ledger(job: Job, status: Status, recent: Span | None, is_running: bool) -> Verdict:
    if status.problem and job.is_dataset:
        return of_fault("Failed", "The latest edition was not published.", status.problem)
    if status.problem:
        return of_fault("Needs attention", "The job cannot go on as it is.", status.problem)
    if is_running and status.pauses:
        details = list(map(Private, status.pauses))
        return Verdict(
            "warn", _waiting_title(status.pauses), "So its last checkpoint says.", details
        )
    if is_running:
        where = "on this host" if status.running else "on another host"
        running = Verdict("good", "Running", f"It runs {where}. Figures come from its ledger.")
        return (recent and _trouble(recent, job.source.unit)) or running
    if status.checkpoint_age is None:
        return Verdict("quiet", "Not started", "It has committed nothing yet.")
    if job.is_dataset and status.counts.read and not status.splits:
        return Verdict("quiet", "Published", "Readers get its latest edition.")
    is_behind = status.counts.pending or any(split.lag for split in status.splits)
    if is_behind or job.is_dataset:
        return Verdict("warn", "Stopped", "It is not running here, and records are waiting.")
    if job.source.is_endless:
        return Verdict("quiet", "Stopped", "It is not running here, and no records are waiting.")
    return Verdict("quiet", "Finished", "Everything in its source is settled.")


def _waiting_title(pauses: Sequence[str]) -> str:
    """A step that keeps to a rate or a budget pauses as "step NAME's limit"."""
    are_limits = pauses and all(why.partition(": ")[0].endswith("'s limit") for why in pauses)
    return "Held by a limit" if are_limits else "Waiting out an outage"


def _is_quiet(recent: Span | None) -> bool:
    return not (recent and recent.counts.read)


def _trouble(recent: Span, unit: str) -> Verdict | None:
    counts = recent.counts
    if counts.dead_lettered >= max(counts.read * FAILING_SHARE, _FEWEST_FAILURES):
        share = counts.dead_lettered / counts.read
        most = "".join(f", most of them in {step}" for step, _ in recent.failures.most_common(1))
        summary = f"{share:.0%} of the last {counts.read:,} became dead letters{most}."
        return Verdict("bad" if share >= 0.5 else "warn", "Records are failing", summary)
    growth = recent.lag_change
    # More than a few seconds' work, too: lag is sounded only now and then.
    enough = counts.read * max(_GROWING_SHARE, 5 / recent.seconds)
    if unit != "bytes" and recent.seconds >= _GROWING_SECONDS and growth > max(enough, 100):
        summary = f"Lag has grown by {growth:,} {unit} in {recent.seconds:.0f} s."
        return Verdict("warn", "Falling behind", summary)
    return None
