"""What can be done with any job, be it a stream or a dataset."""

import threading
from collections.abc import Sequence

from headrace.connectors.source import Split
from headrace.dataflows import inspection, supervisor
from headrace.dataflows.datasets import build, manage
from headrace.dataflows.hosts.roster import Roster
from headrace.dataflows.job import Job
from headrace.dataflows.tracker import Summary, Tracker


def run(
    job: Job,
    *,
    workers: int = 1,
    drain: bool = False,
    stop: threading.Event | None = None,
    tracker: Tracker | None = None,
    hosts: Sequence[str] = (),
    host_index: int | None = None,
) -> Summary:
    """Run until the source ends, `stop` is set or, on the main thread, SIGTERM or SIGINT comes.

    With `drain`, a Kafka source ends at the offsets that it has at the start. With `hosts`, the
    `workers` are this host's share. A dataset is built and published unless it is up to date.
    A HeadraceError that ends the run carries the counts so far.
    """
    roster = Roster.of(hosts, host_index) if hosts else None
    if roster:
        roster.check(job, workers)
    if job.is_dataset:
        return build.run(job, workers=workers, stop=stop, tracker=tracker)
    return supervisor.run(
        job, workers=workers, drain=drain, stop=stop, tracker=tracker, roster=roster
    )


def status(job: Job) -> inspection.Status:
    """Safe beside a running job."""
    return manage.job_status(job) if job.is_dataset else inspection.status(job)


def check(job: Job) -> list[Split]:
    """Raises whatever would keep the job from starting, and changes nothing."""
    return examine(job)[0]


def examine(job: Job) -> tuple[list[Split], str | None]:
    """`check`, with what the source says of itself."""
    context, _ = job.connect()
    for output in job.outputs:
        output.probe(context)
    splits = manage.check(job) if job.is_dataset else inspection.check(job)
    return splits, job.source.check(context)


def reset(job: Job) -> list[str]:
    """Have the next run start afresh. Returns what was done to the outputs."""
    return manage.reset(job) if job.is_dataset else inspection.reset(job)
