import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from headrace.console import history, verdict
from headrace.console.history import History, Reading, Span
from headrace.console.monitor import Monitor
from headrace.console.snapshot import Cause, Health
from headrace.core.outcomes import Counts
from headrace.dataflows import Job
from headrace.dataflows.tracker import Tracker
from headrace.operators.measures import BUCKETS, Histogram

FILES = {
    "name": "job",
    "source": {"type": "file", "path": "in.jsonl"},
    "destinations": [{"type": "file", "path": "out.jsonl"}],
}
BUDGET = "step llm's limit: the token budget is used up"
BLANK = replace(Monitor(Job.from_dict(FILES), Tracker()).snapshot(), unit="offsets")


def reading(at, read=0, dead=0, lag=0, state="running", **more):
    counts = Counts(read=read, delivered=read - dead, dead_lettered=dead)
    facts = {"health": Health(state, "why"), "causes": (Cause("parse", "E", dead),), **more}
    return Reading(at, counts, lag, replace(BLANK, **facts))


@pytest.mark.parametrize(
    ("last", "level", "title"),
    [
        (reading(60, 6000, dead=60), "good", "Healthy"),
        (reading(60, 1, dead=1), "good", "Healthy"),
        (reading(60, state="idle"), "good", "Healthy"),
        (reading(60, 6000, lag=300), "good", "Healthy"),
        (reading(5, 500, lag=9000), "good", "Healthy"),
        (reading(60, 6000, lag=9000), "warn", "Falling behind"),
        (reading(60, 6000, dead=600), "warn", "Records are failing"),
        (reading(60, 10, dead=10, state="idle"), "bad", "Records are failing"),
        (reading(60, lag=9000, state="paused", is_paused=True), "warn", "Paused"),
        (reading(60, lag=9000, state="waiting"), "warn", "Waiting out an outage"),
        (reading(60, state="waiting", pauses=(BUDGET,)), "warn", "Held by a limit"),
        (
            reading(60, state="waiting", pauses=(BUDGET, "Kafka: x")),
            "warn",
            "Waiting out an outage",
        ),
        (reading(60, state="starting", restarts=3), "warn", "Restarting"),
        (reading(60, state="restoring"), "quiet", "Restoring"),
        (reading(60, state="hung", is_paused=True), "bad", "Hung"),
    ],
)
def test_the_verdict_names_what_matters_most(last, level, title):
    found = verdict.of_run(last.live, Span(reading(0), last))
    assert (found.level, found.title) == (level, title)
    assert ("in parse" in found.summary) == (title == "Records are failing")


def test_a_steady_job_has_steady_rates_and_a_bounded_history():
    kept = History()
    for second in range(1200):
        kept.add(reading(second, read=100 * second, dead=second), 5, True)
    assert (set(kept.columns["read"]), set(kept.columns["dead_lettered"])) == ({100}, {1})
    assert kept.columns["at"][-1] - kept.columns["at"][0] == history.CHART_SECONDS


@given(st.lists(st.tuples(st.integers(0, 1000), st.integers(0, 1)), min_size=1, max_size=20))
def test_no_restart_or_reset_makes_a_rate_negative(readings):
    kept = History()
    for number, (read, run) in enumerate(readings):
        kept.add(reading(2 * number, read, started_at=run), 5, True)
    assert all(rate is None or 0 <= rate <= 500 for rate in kept.columns.get("read", ()))
    assert len(kept.columns["at"]) == len(readings)


@given(st.lists(st.floats(0.001, 80_000), min_size=1, max_size=30))
def test_the_median_latency_lies_in_the_bucket_of_the_true_one(seconds):
    latency = Histogram()
    for each in seconds:
        latency.observe(each)
    found = Span(reading(0), reading(1, latency=latency)).latency(0.5)
    true = sorted(seconds)[(len(seconds) - 1) // 2]
    assert (
        max(b for b in (0, *BUCKETS) if b < true) <= found <= min(b for b in BUCKETS if b >= true)
    )
