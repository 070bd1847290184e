"""Run one contender and time it from outside, by its committed output.

The clock runs from the first sample past the warm-up's share of the output to the last output,
so start-up and compilation are not counted. Duplicates are spread evenly, so a share of the
output stands for the same share of the input. A peer that repartitions has by then taken some
timed documents through its first stage, which counts in its favour.
"""

import os
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks import agreement
from benchmarks.cluster import Cluster
from benchmarks.contender import Contender, Trial
from benchmarks.usage import Usage
from benchmarks.workload import PARTITIONS, ROOT, Workload
from devtools.kafka.process import tethered

_SAMPLE_SECONDS = 0.04
# Transaction markers take offsets too, so reaching the expected offset is not yet the end.
_QUIET_SECONDS = 3
_EXIT_SECONDS = 10
# These would open bytewax's web server on every interface, or connect Quix to its cloud.
_FOREIGN_VARIABLES = ("BYTEWAX_", "QUIX")


class TrialError(Exception):
    """A contender crashed, or wrote too little to time."""


@dataclass(frozen=True)
class Result:
    documents: int
    seconds: float
    cpu_seconds: float
    peak_anonymous_bytes: int
    # From launch to the last output, warm-up included.
    whole_seconds: float
    cut_off: bool
    figures: dict[str, float]

    @property
    def rate(self) -> float:
        return self.documents / self.seconds


@dataclass(frozen=True)
class Sample:
    seconds: float
    offset: int
    cpu_seconds: float


@dataclass(frozen=True)
class Bench:
    """What all contenders share."""

    cluster: Cluster
    workload: Workload
    source: str
    time_limit: float

    def measure(self, contender: Contender) -> Result:
        """Raises `TrialError` or `Disagreement` unless the contender's output is right."""
        with new_trial(self.cluster, self.source, contender) as trial:
            return self._measure(contender, trial)

    def _measure(self, contender: Contender, trial: Trial) -> Result:
        workload = self.workload
        expected = workload.size if contender.copies else workload.distinct
        with ExitStack() as stack:
            processes = launch(stack, contender, trial)
            usage = Usage(process.pid for process in processes)
            samples, cut_off = watch(
                self.cluster, trial, processes, usage, expected, self.time_limit
            )
            crashed = any(process.poll() for process in processes)
            stop(processes)
        if crashed or len(samples) < 2:
            what = "crashed" if crashed else "wrote too little to time"
            raise TrialError(f"{what}:\n{trial.log.read_text(errors='replace')[-4000:]}")

        written = self._check(contender, trial, complete=not cut_off)
        last = samples[-1]
        warm = expected * workload.warm_up / workload.size
        # One that was cut off while warming up is timed from its first output.
        first = next((sample for sample in samples[:-1] if sample.offset >= warm), samples[0])
        # Output can go on after a cut-off; markers make `last.offset` a little too high.
        share = min(written, last.offset) / expected * (1 - first.offset / last.offset)
        return Result(
            documents=round(share * workload.size),
            seconds=last.seconds - first.seconds,
            cpu_seconds=last.cpu_seconds - first.cpu_seconds,
            peak_anonymous_bytes=usage.peak_anonymous_bytes,
            whole_seconds=last.seconds,
            cut_off=cut_off,
            figures=contender.figures(trial),
        )

    def _check(self, contender: Contender, trial: Trial, *, complete: bool) -> int:
        output = self.cluster.read(trial.destination)
        if contender.copies:
            return agreement.check_copied(self.workload, output, complete=complete)
        dead_letters = self.cluster.read(trial.dead_letters)
        agreement.check_dead_letters(self.workload, dead_letters, complete=complete)
        return agreement.check_delivered(self.workload, output, complete=complete)


@contextmanager
def new_trial(
    cluster: Cluster, source: str, contender: Contender, partitions: int = PARTITIONS
) -> Iterator[Trial]:
    """With its topics made and the contender prepared."""
    with tempfile.TemporaryDirectory(prefix="headrace-bench-") as folder:
        trial = Trial(f"{source}-{uuid.uuid4().hex[:8]}", cluster.address, source, Path(folder))
        try:
            cluster.create_topics(trial.destination, trial.dead_letters, partitions=partitions)
            contender.prepare(trial)
            os.sync()  # Nobody pays for writing back another's pages.
            yield trial
        finally:
            cluster.delete_topics(containing=trial.name)


def watch(
    cluster: Cluster,
    trial: Trial,
    processes: list[subprocess.Popen[bytes]],
    usage: Usage,
    expected: float,
    time_limit: float,
) -> tuple[list[Sample], bool]:
    """A sample for each growth of the output, and whether the time limit ended the run."""
    samples: list[Sample] = []
    last = Sample(0, 0, 0)
    launched = time.monotonic()
    while True:
        time.sleep(_SAMPLE_SECONDS)
        cpu_seconds = usage.cpu_seconds()
        statuses = [process.poll() for process in processes]
        offset = cluster.committed_end(trial.destination)
        now = time.monotonic() - launched
        if offset > last.offset:
            last = Sample(now, offset, cpu_seconds)
            samples.append(last)
        quiet = now - last.seconds
        # A commit's markers may land just after its writer has exited.
        if any(statuses) or (None not in statuses and quiet > 1):
            return samples, False
        if offset >= expected and quiet > _QUIET_SECONDS:
            return samples, False
        if now > time_limit and offset < expected:
            return samples, True


def launch(stack: ExitStack, contender: Contender, trial: Trial) -> list[subprocess.Popen[bytes]]:
    env = {k: v for k, v in os.environ.items() if not k.upper().startswith(_FOREIGN_VARIABLES)}
    output = stack.enter_context(trial.log.open("ab"))
    commands = contender.commands(trial)
    streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
    return [stack.enter_context(tethered(each, cwd=ROOT, env=env, **streams)) for each in commands]


def stop(processes: list[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        process.terminate()
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_EXIT_SECONDS)
