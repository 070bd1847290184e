"""How a command reaches a job's ledger, without disturbing the job."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from confluent_kafka.admin import OffsetSpec

from headrace.core import fields
from headrace.core.errors import ConfigError, StateError
from headrace.core.identity import Dedup
from headrace.dataflows.job import Job
from headrace.state import entries, manifest, requests
from headrace.state.kafka.ledger import PARTITIONS
from headrace.state.ledger import Commit, Fenced, Ledger, worker_name
from headrace.state.lock import is_locked

Result = TypeVar("Result")

_TRIES = 6
_ABANDONED_SECONDS = 3.0


def require_stream(job: Job) -> None:
    if job.is_dataset:
        raise ConfigError(
            f"{job.name} is a dataset, which is built from its whole source each time and keeps no "
            "fingerprints between builds. Mend the source, and run it again."
        )


def dedup_of(job: Job) -> Dedup:
    require_stream(job)
    if not job.dedup:
        raise ConfigError(f"{job.name} has `dedup: false`, so it keeps no fingerprints")
    return job.dedup


def envelope(dedup: Dedup) -> list[str]:
    """What it compares beside the document, such as `$key`."""
    names = {*(dedup.fields or ()), *dedup.scope, dedup.key}
    return sorted(name for name in names if name and fields.in_envelope(name))


def look(job: Job, ledger: Ledger) -> dict[str, bytes]:
    stored = ledger.entries(wait=False) if ledger.exists() else {}
    manifest.require_same_job(stored, job.name)
    return stored


def queue(
    job: Job, ledger: Ledger, decide: Callable[[dict[str, bytes]], tuple[requests.Changes, Result]]
) -> Result:
    """Commit what `decide` makes of the entries. If another command came between, ask it again."""
    if not ledger.exists():
        changes, result = decide({})
        if changes:
            raise StateError(f"{job.name} has no ledger ({ledger}). Run the job first.")
        return result
    if _has_abandoned_commit(job):
        workers = entries.read_all(look(job, ledger), "worker", entries.Worker)
        # This undoes it. Should its worker be alive after all, the run restarts its workers, as it
        # is about to for the request.
        ledger.fence(map(worker_name, workers))
    for attempt in range(_TRIES):
        try:
            ledger.claim(requests.WRITER)
            # This waits, since a commit that is still open could hide an earlier request.
            stored = ledger.entries()
            manifest.require_same_job(stored, job.name)
            changes, result = decide(stored)
            if changes:
                ledger.commit(Commit(changes))
        except Fenced:
            time.sleep(random.uniform(0.1, 0.3) * 2**attempt)
        else:
            return result
    raise StateError("other redrives or replays of this job keep coming between. Try again.")


def _has_abandoned_commit(job: Job) -> bool:
    """One that a killed worker has left open in Kafka. The broker would wait a minute for it."""
    cluster = job.connect()[0].cluster
    if cluster is None or is_locked(job.state_folder):
        return False
    places = [(job.ledger_topic, number) for number in range(PARTITIONS)]
    written = cluster.offsets(places, OffsetSpec.latest(), committed=False)
    deadline = time.monotonic() + _ABANDONED_SECONDS
    while time.monotonic() < deadline:
        decided = cluster.offsets(places, OffsetSpec.latest())
        if all(decided[place] >= written[place] for place in places):
            return False
        time.sleep(0.1)
    return True
