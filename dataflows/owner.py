"""Taking a job over: fencing earlier runs, and putting the ledger in order for workers."""

import logging
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from headrace.connectors import plans
from headrace.connectors.source import Shape, Split
from headrace.core.errors import StateError
from headrace.core.identity import SHARDS
from headrace.dataflows.job import Job
from headrace.dataflows.repair import planning
from headrace.dataflows.repair.home import letters_home
from headrace.operators.fingerprinter import most_lanes, shards_of_lane
from headrace.state import entries, manifest, requests
from headrace.state.entries import Progress, Run, Worker
from headrace.state.fingerprints import discard_indexes
from headrace.state.ledger import Commit, Fenced, Ledger, take_over

log = logging.getLogger(__name__)

WAY_OUT = "start afresh with `headrace reset`, which forgets positions and fingerprints."


@dataclass
class Plan:
    run_id: str
    splits: list[Split]
    progress: Progress
    workers: dict[str, Worker]
    most_lanes: int = SHARDS
    """Workers beyond this number only read."""


class Owner:
    """The supervisor's hold on the ledger. It is claimed once: a fenced run never fences back."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.context, self._ledger = job.connect()
        self._run: bytes | None = None
        self._last_request = 0
        self._first_ends: dict[str, int] | None = None

    def look(self) -> dict[str, bytes]:
        """The ledger's entries, if the job can continue them. Changes nothing."""
        # Asked first, since the job's very first run may be starting at this moment.
        has_run = manifest.has_run(self._job.state_folder)
        stored = self._ledger.entries(wait=False) if self._ledger.exists() else {}
        if has_run or "manifest" in stored:
            self._verify(stored)
        return stored

    def check_ledger(self) -> None:
        if not self._ledger.exists():
            self._ledger.require_creatable()

    def check_outputs(self, stored: Mapping[str, bytes]) -> None:
        for number, output in enumerate(self._job.outputs):
            output.check(self.context, stored, for_letters=number >= len(self._job.destinations))

    def begin(self, workers: int, drain: bool = False) -> Plan:
        job, context = self._job, self.context
        # Looking first keeps a faulty job file from fencing a sound run on another host.
        stored = self.look()
        self.check_outputs(stored)
        shape = job.source.shape(context)
        run_id = uuid.uuid4().hex
        stored = self._take_over(run_id, stored)
        manifest.establish(self._ledger, self._verify(stored), job.pinned(), job.state_folder)

        progress = Progress(stored)
        commit = Commit({"record-limit": entries.encode(context.max_record_bytes)})
        self._check_limit(stored, progress)
        splits = job.source.plan(context, Progress(requests.without_repairs(stored)))
        if drain and job.source.uses_kafka:
            self._keep_first_ends(splits)
        repairs, finished = planning.plan(job, context, stored, progress, splits)
        splits += repairs
        commit.entries |= requests.remove(stored, finished, progress)
        self._last_request = requests.last(stored)
        for split in splits:
            if split.warning:
                log.warning("%s", split.warning)
        commit.entries |= plans.adopt(job.source, context, splits, progress)
        known = entries.read_all(stored, "worker", Worker)
        for number in set(map(str, range(workers))) - set(known):
            known[number] = Worker()
            commit.entries[f"worker/{number}"] = entries.encode(known[number])
        *others, letters = job.outputs
        for output in others:
            commit.entries |= output.prepare(context, stored, workers, shape).entries
        # A dead letter waits for a person, which may take longer than the broker's retention.
        kept = replace(shape, topic_config={**shape.topic_config, "retention.ms": "-1"})
        commit.entries |= letters.prepare(context, stored, workers, kept).entries
        self._ledger.commit(commit)
        lanes = min(workers, most_lanes(job.dedup))
        discard_indexes(job.state_folder, [shards_of_lane(n, lanes) for n in range(lanes)])
        return Plan(run_id, splits, progress, known, most_lanes(job.dedup))

    def doorbell(self) -> planning.Doorbell:
        """Tells of requests that came after the last plan."""
        return planning.Doorbell(self._job.connect()[1], self._last_request)

    def hold(self) -> tuple[Ledger, dict[str, bytes], manifest.Manifest]:
        """Take the job over without running it, to write its fingerprints."""
        job, stored = self._job, self._take_over(uuid.uuid4().hex, self.look())
        made = manifest.establish(
            self._ledger, self._verify(stored), job.pinned(), job.state_folder
        )
        return self._ledger, stored, made

    def end(self) -> None:
        """After every worker has finished: what is added to the files from now on is not ours."""
        if not self.context.own_files:
            return
        stored, shape = self._ledger.entries(), Shape(-1, self.context.max_record_bytes)
        if stored.get("run") != self._run:
            raise Fenced
        commits = [output.prepare(self.context, stored, 0, shape) for output in self._job.outputs]
        self._ledger.commit(Commit({k: v for commit in commits for k, v in commit.entries.items()}))

    def reset(self) -> list[str]:
        """Returns what was done to the outputs."""
        job, aside = self._job, self._ledger.set_aside_if_damaged()
        job.source.forget(self.context)
        stored = self._ledger.entries(wait=False) if self._ledger.exists() else {}
        manifest.require_same_job(stored, job.name)
        if requests.LAST in stored:
            self._ledger.fence([requests.WRITER])
        stored = self._take_over("reset", stored)
        # Letters in a file are set aside with it. Those in a topic stay.
        home = letters_home(job, self.context) if job.outputs[-1].uses_kafka else None
        kept: requests.Changes = {}
        with suppress(StateError):  # A reset is the way out of a damaged ledger.
            kept = requests.kept_by_reset(stored, home)
        manifest.erase(self._ledger, job.state_folder, kept)
        discard_indexes(job.state_folder, keep=[])
        return aside + [
            done for each in job.outputs for done in each.set_aside(self.context, stored)
        ]

    def close(self) -> None:
        self._ledger.close()

    def _take_over(self, run_id: str, seen: Mapping[str, bytes]) -> dict[str, bytes]:
        if self._run is None:
            self._ledger.create()
            self._ledger.claim("supervisor")
        elif seen.get("run") != self._run:
            raise Fenced
        self._run = entries.encode(Run(run_id))
        return take_over(self._ledger, self._run, seen)

    def _keep_first_ends(self, splits: list[Split]) -> None:
        """Or a drain that has to plan again could chase its producers for ever."""
        if self._first_ends is None:
            self._first_ends = {split.name: split.end for split in splits}
        for split in splits:
            if split.anew:
                self._first_ends[split.name] = split.end
            split.end = min(split.end, self._first_ends.get(split.name, 0))

    def _verify(self, stored: Mapping[str, bytes]) -> manifest.Manifest | None:
        return manifest.verify(stored, self._job.pinned(), self._job.state_folder, WAY_OUT)

    def _check_limit(self, stored: Mapping[str, bytes], progress: Progress) -> None:
        """The limit decides which records get a fingerprint, and so which shard has them."""
        before = entries.read(stored, "record-limit", int)
        if before not in (None, self.context.max_record_bytes) and not progress.is_level():
            raise StateError(
                "the last run's workers stopped at different positions, so max_record_size cannot "
                f"change yet. Run once more with {before}, stop it cleanly, and then change it."
            )
