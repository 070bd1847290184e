"""Headrace when it already remembers many fingerprints."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np
from numpy.typing import NDArray

from benchmarks.agreement import Disagreement
from benchmarks.contender import Trial
from benchmarks.ours import Headrace
from headrace.core.identity import SHARDS
from headrace.dataflows import Job, status
from headrace.dataflows.owner import Owner
from headrace.state import manifest
from headrace.state.fingerprints import Fingerprints
from headrace.state.ledger import Commit, Ledger, worker_name
from headrace.state.lock import lock_folder

_AT_ONCE = 250_000


class Remembering(Headrace):
    """The fingerprints are random, as SHA-256's are, and are committed as a worker would."""

    def __init__(self, millions: int) -> None:
        super().__init__(workers=1)
        self.name = f"headrace-{millions}m"
        self._commits = millions * 1_000_000 // _AT_ONCE

    def prepare(self, trial: Trial) -> None:
        super().prepare(trial)
        job = Job.from_yaml(trial.folder / "job.yaml")
        with lock_folder(job.state_folder), closing(Owner(job)) as owner:
            owner.begin(workers=1)
        with _opened(job) as (ledger, fingerprints):
            for number in range(self._commits):
                fingerprints.add(_rows(number), commit := Commit(), None)
                ledger.commit(commit)

    def figures(self, trial: Trial) -> dict[str, float]:
        job = Job.from_yaml(trial.folder / "job.yaml")
        count = self._commits * _AT_ONCE + status(job).counts.delivered
        on_disk = sum(path.stat().st_size for path in job.state_folder.rglob("*") if path.is_file())
        self.check(job)
        return {"bytes of local disk for each fingerprint (target: 24 or less)": on_disk / count}

    def check(self, job: Job) -> None:
        with _opened(job) as (_, fingerprints):
            for number in range(0, self._commits, 20):
                if len(fingerprints.find(_rows(number))) != _AT_ONCE:
                    raise Disagreement("the index has forgotten fingerprints")


def _rows(seed: int) -> NDArray[np.uint64]:
    return np.random.default_rng(seed).integers(0, 2**64, (_AT_ONCE, 2), np.uint64)


@contextmanager
def _opened(job: Job) -> Iterator[tuple[Ledger, Fingerprints]]:
    with closing(job.connect()[1]) as ledger:
        ledger.claim(worker_name(0))
        stored = ledger.entries()
        made_for = manifest.read(stored)
        assert made_for
        fingerprints = Fingerprints(ledger, stored, made_for, job.state_folder, range(SHARDS), 2)
        yield ledger, fingerprints
        fingerprints.close()
