"""The processor time of a job whose topic has gone quiet."""

import time
from contextlib import ExitStack

from benchmarks.cluster import Cluster
from benchmarks.measure import TrialError, launch, new_trial, stop
from benchmarks.ours import Headrace
from benchmarks.report import table
from benchmarks.usage import Usage
from benchmarks.workload import Workload

_SETTLE_SECONDS, _SECONDS = 5, 10


def report(cluster: Cluster, name: str) -> str:
    rows = []
    for workers, partitions in ((1, 4), (1, 64), (2, 4)):
        source, ours = f"{name}-idle-{len(rows)}", Headrace(workers, drain=False)
        cluster.create_topics(source, partitions=partitions)
        cluster.feed(source, Workload(0, 1000).records())
        with new_trial(cluster, source, ours) as trial, ExitStack() as stack:
            processes = launch(stack, ours, trial)
            time.sleep(_SETTLE_SECONDS)
            before = (usage := Usage([processes[0].pid])).cpu_seconds()
            time.sleep(_SECONDS)
            share = (usage.cpu_seconds() - before) / _SECONDS
            if processes[0].poll() is not None or not cluster.committed_end(trial.destination):
                raise TrialError(f"the job was not running:\n{trial.log.read_text()}")
            stop(processes)
        rows.append([f"workers: {workers}, partitions: {partitions}", f"{share:.1%}", "5%"])
    return table(["Idle job", "Of a core", "Target"], rows)
