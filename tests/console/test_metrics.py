import re
import subprocess
from pathlib import Path
from urllib.request import urlopen

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from devtools.programs import prometheus
from headrace.console import metrics, metrics_page
from headrace.core.errors import ErrorInfo
from headrace.operators.measures import Measures
from tests.console.watched import Played, get, samples, split
from tests.support.project import wait_for

ROOT = Path(__file__).parents[2]


def scrape(job):
    return samples(get(job.monitor, "/metrics")[1])


def test_the_reference_is_up_to_date():
    page = ROOT / "docs/metrics.md"
    fix = "python -m headrace.console.metrics_page > docs/metrics.md"
    assert page.read_text() == f"{metrics_page.reference()}\n", fix


def test_labels_stay_bounded_and_well_formed(project):
    job = Played(project.job(), [split(f"in/{n}", 2, n) for n in range(1500)])
    for n in range(300):
        measures = Measures()
        measures.count_letter(ErrorInfo(type=f'{n}"\\\n\ud800{"x" * 999}', message="", step="s"))
        job.commit(measures=measures)
    job.spend(1)
    text = get(job.monitor, "/metrics")[1]
    subprocess.run([prometheus("promtool"), "check", "metrics"], input=text.encode(), check=True)
    found = samples(text)
    letters = {key: count for key, count in found.items() if key[0] == "dead_letters_total"}
    assert (len(letters), sum(letters.values())) == (101, 300)
    assert max(map(len, text.splitlines())) < 250
    assert sum(key[0] == "partition_lag" for key in found) == metrics.MOST_PARTITIONS
    assert found["lag", "bytes"] == 3000


def test_files_are_no_labels(project):
    job = Played(project.job(), [split(f"{n}.jsonl", 10) for n in range(2000)])
    job.commit({"0.jsonl": 10, "1.jsonl": 4})
    assert len(found := scrape(job)) < 100
    assert found["lag", "bytes"] == 19_986
    listed = job.monitor.snapshot().partitions
    assert (len(listed), listed[0].name, listed[0].lag) == (100, "1.jsonl", 6)


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(moves=st.lists(st.tuples(st.sampled_from(["a", "b", "@redrive/1/0"]), st.integers(0, 6))))
def test_lag_is_what_is_left_of_the_source_alone(project, moves):
    at = {"a": 0, "b": 0, "@redrive/1/0": 0}
    job = Played(project.job(), [split("a", 10), split("b", 10), split("@redrive/1/0", 10, 0)])
    for name, step in moves:
        at[name] += step
        job.commit({name: at[name]})
    left = {name: 10 - at[name] for name in "ab" if at[name] < 10}
    now = job.monitor.snapshot()
    assert (now.lag, {p.name: p.lag for p in now.partitions}) == (sum(left.values()), left)


def test_histograms_count_up_to_each_bound(project):
    job, measures = Played(project.job()), Measures()
    for seconds, times in [(0.1, 2), (0.2, 3), (1e6, 1)]:
        measures.latency.observe(seconds, times)
    job.commit(measures=measures)
    found = scrape(job)
    bounds = "0.05", "0.1", "0.25", "86400.0", "+Inf"
    assert [found["latency_seconds_bucket", bound] for bound in bounds] == [0, 2, 5, 5, 6]
    assert (found["latency_seconds_count",], found["latency_seconds_sum",]) == (6, 1_000_000.8)


def test_the_figures_of_all_workers_are_served_on_loopback(project, kafka):
    kafka.create(kafka.source, 2)
    kafka.send([*({"n": n % 30} for n in range(50)), b"broken"], partition=1)
    project.job(**kafka.job(), order="any").step(
        "def step(doc): return [] if doc.data['n'] > 27 else doc", name="sift"
    )
    process = project.start("--workers", 2, "--http", 0)
    url = wait_for(lambda: re.search(r"http://127\.0\.0\.1:\d+", process.log.read_text()))[0]

    def settled():
        with urlopen(f"{url}/metrics") as reply:
            found = samples(reply.read().decode())
        return found.get(("partition_committed_offset", "1", kafka.source)) == 51 and found

    found = wait_for(settled)
    outcomes = {key[1]: count for key, count in found.items() if key[0] == "records_total"}
    assert outcomes == {"delivered": 28, "duplicate": 20, "filtered": 2, "dead_lettered": 1}
    assert found["dead_letters_total", "InvalidRecord", "decode"] == 1
    assert found["step_seconds_count", "sift"] == 30
    assert (found["latency_seconds_count",], found["lag", "offsets"]) == (51, 0)
    assert project.finish(process)["read"] == 51
