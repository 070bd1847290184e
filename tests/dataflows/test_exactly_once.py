"""Kills at random moments, checked against an account that shares no code with the product."""

import json
import os
import random
import shutil
import signal
import time
from collections import Counter

import pytest

from devtools.kafka import Broker
from tests.support.kafka import Kafka
from tests.support.project import counts, wait_for

# The pause makes the run long enough to be killed in the middle many times.
STEP = """
    def step(doc):
        if doc.data["n"] % 20 == 0:
            time.sleep(0.002)
        if doc.data["kind"] == "bad":
            raise ValueError("bad")
        if doc.data["kind"] == "skip":
            raise Skip
        doc.data["seen"] = doc.data.get("seen", 0) + 1
"""
SLOW_STEP = STEP.replace("def step", "async def step").replace("time.sleep", "await asyncio.sleep")


def make_records(seed, count=30_000):
    """Copies come far apart, under other keys, and a first copy may be bad where a later is not."""
    rng = random.Random(seed)
    records = []
    for n in range(count):
        kind = rng.choices(["good", "bad", "skip", "broken"], [90, 4, 4, 2])[0]
        doc = {"n": n, "id": rng.randrange(3000), "kind": kind, "v": rng.randrange(2)}
        doc["text"] = f"{kind == 'good'} text {rng.randrange(count)}"
        records.append(b"broken %d" % n if kind == "broken" else doc)
    return records


def check(records, by_key, delivered, dead, status):
    """`dead` are the original bytes of the dead letters."""
    expected, failing, totals, last = [], [], Counter(), {}
    for doc in records:
        if isinstance(doc, bytes):
            outcome = "dead_lettered"
        elif (last.get(doc["id"]) == doc["v"]) if by_key else (doc["text"] in last):
            outcome = "duplicate"
        else:
            outcome = {"good": "delivered", "bad": "dead_lettered", "skip": "filtered"}[doc["kind"]]
        totals[outcome] += 1
        if outcome == "delivered":
            last[doc["id"] if by_key else doc["text"]] = doc["v"]
            expected.append(doc)
        elif outcome == "dead_lettered":
            failing.append(doc if isinstance(doc, bytes) else json.dumps(doc).encode())

    field = "n" if by_key else "text"  # By content, any copy may be the first to arrive.
    assert sorted(doc[field] for doc in delivered) == sorted(doc[field] for doc in expected)
    assert {doc["seen"] for doc in delivered} == {1}
    assert sorted(dead) == sorted(failing)
    assert counts(status) == totals
    assert (status["read"], status["pending"], status["lag"]) == (len(records), 0, 0)


def kill_repeatedly(project, total, seed, lose_state):
    """Returns how many kills came with some of the records settled and some not."""
    rng, midway = random.Random(seed), 0
    for turn in range(9):
        before = project.progress()
        process = project.start("--drain", "--workers", [2, 3, 1][turn % 3])
        if turn % 4:
            wait_for(lambda: process.poll() is not None or project.progress() > before)  # noqa: B023
            time.sleep(rng.uniform(0, 0.15))
        else:  # Anywhere in its start, the very first one included.
            time.sleep(rng.uniform(0.3, 1.5))
        if turn % 2 and process.poll() is None:
            os.kill(process.pid, signal.SIGKILL)  # Its workers are left to notice.
            process.communicate()
        else:
            project.kill(process)
        midway += 0 < project.progress() < total
        if lose_state and rng.random() < 0.6:
            shutil.rmtree(project.state, ignore_errors=True)
    return midway


def configure(project, by_key, overlapping):
    dedup = {"fields": ["v"], "key": "id"} if by_key else {"fields": ["text"]}
    project.job(dedup=dedup, order="any", commit_interval="30ms")
    return project.step(SLOW_STEP, concurrency=2) if overlapping else project.step(STEP)


MODES = pytest.mark.parametrize(
    ("by_key", "overlapping"),
    [(False, False), (True, False), (True, True)],
    ids=["content", "key", "key-async"],
)


@MODES
def test_files(project, by_key, overlapping):
    records = make_records(seed=1, count=60_000)
    project.write(records[:20_000], "in-a.jsonl")
    project.write(records[20_000:], "in-b.jsonl")
    configure(project.job(source={"type": "file", "path": "in-*.jsonl"}), by_key, overlapping)

    assert kill_repeatedly(project, len(records), seed=2, lose_state=False) >= 3
    project.run("--workers", 2)

    dead = [letter["value"].encode() for letter in project.letters()]
    check(records, by_key, project.read(), dead, project.status())


def send(kafka, records):
    kafka.create(kafka.source, 4)
    kafka.send((doc, {} if isinstance(doc, bytes) else {"key": str(doc["id"])}) for doc in records)


def check_kafka(project, kafka, records, by_key):
    delivered = kafka.read()
    dead = [letter.value() for letter, _ in kafka.letters()]
    check(records, by_key, delivered, dead, project.status())
    if by_key:
        by_id = sorted(delivered, key=lambda doc: doc["id"])
        assert by_id == sorted(delivered, key=lambda doc: (doc["id"], doc["n"]))


@MODES
def test_kafka_with_its_state_folder_deleted(project, kafka, by_key, overlapping):
    send(kafka, records := make_records(seed=3, count=60_000))
    configure(project.job(**kafka.job()), by_key, overlapping)

    assert kill_repeatedly(project, len(records), seed=4, lose_state=True) >= 3
    shutil.rmtree(project.state, ignore_errors=True)
    project.run("--workers", 2)

    check_kafka(project, kafka, records, by_key)


def test_a_run_elsewhere_takes_over_and_the_old_one_ends(project, kafka):
    send(kafka, records := make_records(seed=5))
    zombie = configure(project.job(**kafka.job()), False, False).start("--workers", 2)
    wait_for(project.progress)
    project.signal_group(zombie, signal.SIGSTOP)

    assert project.job(state_dir="another-host").run()
    project.signal_group(zombie, signal.SIGCONT)

    project.finish(zombie, None, status=1)
    assert "taken over" in zombie.log.read_text()
    check_kafka(project, kafka, records, False)


@pytest.fixture
def forgetful_broker():
    """It forgets idle producers in seconds rather than days, and so must not be restarted."""
    settings = {
        "transactional.id.expiration.ms": "2000",
        "transaction.remove.expired.transaction.cleanup.interval.ms": "300",
        "producer.id.expiration.ms": "2000",
        "producer.id.expiration.check.interval.ms": "300",
    }
    with Broker(settings=settings) as broker:
        yield broker


def test_a_broker_crash_only_pauses_the_job(project):
    with Broker() as broker:
        kafka = Kafka(broker.address, "crash")
        send(kafka, records := make_records(seed=6))
        process = configure(project.job(**kafka.job()), False, False).start("--drain")
        wait_for(project.progress)
        broker.kill()
        broker.start()

        assert project.finish(process, None)["complete"]
        check_kafka(project, kafka, records, False)


def test_a_transaction_that_times_out_only_pauses_the_job(project):
    with Broker(
        settings={"transaction.abort.timed.out.transaction.cleanup.interval.ms": "200"}
    ) as broker:
        kafka = Kafka(broker.address, "timeout")
        send(kafka, records := make_records(seed=7, count=15_000))
        # A tiny queue keeps a transaction open for most of the run.
        slow = {"transaction.timeout.ms": 2000, "queue.buffering.max.messages": 20, "linger.ms": 0}
        configure(project.job(**kafka.job()), False, False)
        process = project.job(kafka={"brokers": kafka.brokers, "config": slow}).start("--drain")
        wait_for(project.progress)
        project.signal_group(process, signal.SIGSTOP)
        time.sleep(3)
        project.signal_group(process, signal.SIGCONT)

        assert project.finish(process, None)["complete"]
        check_kafka(project, kafka, records, False)


def test_a_job_that_was_idle_until_the_broker_forgot_it(project, forgetful_broker):
    kafka = Kafka(forgetful_broker.address, "idle")
    kafka.create(kafka.source)
    process = project.job(**kafka.job()).start()
    kafka.send([{"n": 0}])
    wait_for(project.progress)
    time.sleep(4)
    kafka.send([{"n": 0}, {"n": 1}])
    wait_for(lambda: project.progress() == 3)
    kafka.grow(kafka.source, 2)  # Now the supervisor must commit too.
    kafka.send([{"n": 2}], partition=1)
    wait_for(lambda: project.progress() == 4)

    assert counts(project.finish(process)) == {"delivered": 3, "duplicate": 1}
    assert sorted(doc["n"] for doc in kafka.read()) == [0, 1, 2]


@pytest.mark.parametrize("workers", [1, 2])
def test_the_corpus_through_files(project, shared_data, workers):
    source = {"type": "file", "path": str(shared_data / "arxiv_daily.jsonl.gz")}
    project.job(source=source, dedup={"fields": ["title", "text"]})
    assert project.run("--workers", workers) == {"delivered": 20_416, "duplicate": 9_413}
    delivered = project.read()
    assert len({(doc["title"], doc["text"]) for doc in delivered}) == len(delivered) == 20_416


def test_the_corpus_through_kafka(project, kafka, shared_data, corpus):
    file = shared_data / "arxiv_daily.jsonl.gz"
    where = ("--topic", kafka.source, "--brokers", kafka.brokers)
    project.headrace("send", file, *where, "--key", "id", "--partitions", 4)
    project.job(**kafka.job(), dedup={"fields": ["title", "text"]})

    assert project.run() == {"delivered": 20_416, "duplicate": 9_413}
    values = [message.value() for message in kafka.messages()]
    assert set(values) <= set(corpus)
    assert len({(doc["title"], doc["text"]) for doc in map(json.loads, values)}) == len(values)
    assert len(values) == 20_416
