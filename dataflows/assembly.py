"""Puts a worker's lane together, on what the ledger holds."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Literal

from headrace.connectors.context import Context
from headrace.connectors.destination import Index
from headrace.core.runner import Runner
from headrace.dataflows.control import Control
from headrace.dataflows.job import Job
from headrace.dataflows.messages import Assignment
from headrace.operators.admission import Admission
from headrace.operators.ceiling import Ceiling
from headrace.operators.committer import Committer
from headrace.operators.deduplicator import Deduplicator, row_width
from headrace.operators.fingerprinter import most_lanes, shards_of_lane
from headrace.operators.horizon import Horizon
from headrace.operators.indexer import Indexer
from headrace.operators.lane import Lane
from headrace.operators.matcher import Matcher
from headrace.operators.measures import Measures
from headrace.operators.places import Places
from headrace.operators.processor import Processor
from headrace.operators.retries import Retries
from headrace.operators.router import Router
from headrace.operators.screen import Screen
from headrace.operators.settler import Settler
from headrace.operators.sidings import Sidings
from headrace.operators.versions import Versions
from headrace.operators.waiting import Waiting
from headrace.state import entries, manifest
from headrace.state.fingerprints import Fingerprints
from headrace.state.ledger import Fenced, Ledger, worker_name
from headrace.state.receipts import Receipts
from headrace.state.signatures import Signatures


@contextmanager
def open_lane(
    job: Job, context: Context, ledger: Ledger, task: Assignment, control: Control
) -> Iterator[Lane]:
    lanes = min(len(task.addresses), most_lanes(job.dedup))
    shards = shards_of_lane(task.worker, lanes)
    with ExitStack() as stack:
        stack.enter_context(closing(ledger))
        writers = [
            stack.enter_context(closing(output.open(context, task.worker)))
            for output in job.outputs
        ]
        ledger.claim(worker_name(task.worker), min(w.limits.message_bytes for w in writers))
        # A later run fences this name after it has written its own id. So either this claim came
        # before that and is void, or the id read now is the later run's.
        stored = ledger.entries()
        owner, made_for = entries.read(stored, "run", entries.Run), manifest.read(stored)
        if not (owner and made_for and owner.id == task.run_id):
            raise Fenced

        width = row_width(job.dedup)
        fingerprints = Fingerprints(
            ledger, stored, made_for, job.state_folder, shards, width, Receipts()
        )
        runner = stack.enter_context(
            Runner(
                job.steps,
                job.error_handlers,
                trail=control.trail,
                judges=False,
                folder=job.steps_folder,
            )
        )
        dedup = Deduplicator(job.dedup, fingerprints.find)
        places = Places(entries.Progress(stored), shards)
        processor = Processor(runner, dedup, context.max_record_bytes, task.condemned)
        waiting, signatures = Waiting(places, _order(job)), None
        if job.dedup and job.dedup.near and shards:
            signatures = Signatures(ledger, stored, made_for, job.state_folder, job.dedup)
            processor.screen = Screen(Matcher(job.dedup, dedup, signatures), waiting.held)
        *others, dead_letters = writers
        duplicates = others.pop() if job.duplicates else None
        counts = entries.read_all(stored, "worker", entries.Worker)[str(task.worker)].counts
        most = job.failure_ceiling
        settler = Settler(
            counts,
            Measures(),
            dedup,
            processor,
            Router(job.name, others, dead_letters, runner.changes_data, duplicates),
            Ceiling(most, lanes, counts) if most else None,
            control.halt,
        )
        is_endless = job.source.is_endless and not task.drain
        retries = Retries(processor, places, job.circuit_breaker, waiting, is_endless)
        sidings = Sidings(settler, waiting, retries)
        if index := next((writer for writer in writers if isinstance(writer, Index)), None):
            sidings.indexer = stack.enter_context(closing(Indexer(index, job.dedup, processor)))
        committer = Committer(
            ledger, fingerprints, task.run_id, task.worker, shards, control.send, signatures
        )
        admission = _admission(job, task, places, dedup)
        lane = Lane(
            admission, sidings, committer, job.commit_interval, control.stopping, control.must_stop
        )
        lane.backlog += admission.left_behind(task.splits if shards else ())
        control.settle_in(lane)
        yield lane
        committer.close()


def _order(job: Job) -> Literal["split", "key"] | None:
    if job.order == "strict":
        return "split"
    # In key mode, dedup's own claims keep the order.
    return None if job.order == "any" or (job.dedup and job.dedup.key) else "key"


def _admission(job: Job, task: Assignment, places: Places, dedup: Deduplicator) -> Admission:
    admission = Admission(places, dedup, suspects=task.suspects)
    if job.dedup and job.dedup.ttl:
        behind = [split.name for split in task.splits if split.resume.mark < split.end]
        admission.horizon = Horizon(job.dedup.ttl, behind)
    if job.dedup and job.dedup.key:
        admission.versions = Versions(dedup, job.dedup.ttl)
    return admission
