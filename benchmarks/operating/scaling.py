"""Two workers beside one, on a step that keeps a core busy."""

from benchmarks.cluster import Cluster
from benchmarks.measure import Bench
from benchmarks.ours import Headrace
from benchmarks.report import Target, render
from benchmarks.workload import Workload


def report(cluster: Cluster, name: str, rounds: int) -> str:
    workload = Workload(5_000, 35_000)
    cluster.create_topics(source := f"{name}-scaling")
    cluster.feed(source, workload.records())
    bench = Bench(cluster, workload, source, time_limit=120)
    one, two = (Headrace(workers, step="benchmarks.step:heavy_step") for workers in (1, 2))
    results = {one.name: [], two.name: []}
    for contender in [one, two] * rounds:
        results[contender.name].append(bench.measure(contender))
    return render(results, [Target(two.name, one.name, 1.7)])
