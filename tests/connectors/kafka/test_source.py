import ctypes
import signal
import sys
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest
from confluent_kafka import TopicPartition

from devtools.kafka import run_tool
from headrace.core import SourceError
from headrace.dataflows import Job, check
from tests.support.project import counts, wait_for


def numbered(start, stop):
    return [{"n": n} for n in range(start, stop)]


def numbers(kafka):
    return sorted(doc["n"] for doc in kafka.read())


@pytest.fixture
def job(project, kafka):
    kafka.create(kafka.source)
    return project.job(**kafka.job())


def test_several_topics_in_every_compression(project, kafka):
    codecs = ["none", "gzip", "snappy", "lz4", "zstd"]
    topics = [f"{kafka.source}.{codec}" for codec in codecs]
    for index, (topic, codec) in enumerate(zip(topics, codecs, strict=True)):
        kafka.create(topic, 2)
        kafka.send(numbered(index * 100, index * 100 + 150), topic, {"compression.type": codec})
    project.job(**kafka.job(topics=topics))
    project.job(kafka={"brokers": kafka.brokers, "config": {"compression.type": "zstd"}})

    assert project.run() == {"delivered": 550, "duplicate": 200}
    assert numbers(kafka) == list(range(550))
    assert project.run() == {}


@pytest.mark.parametrize(
    ("start", "first"), [("committed", 3), ("earliest", 0), ("latest", 10), ("time", 6)]
)
def test_start_applies_to_the_first_run_only(job, kafka, start, first):
    began = int(time.time()) - 100
    kafka.send(({"n": n}, {"timestamp": (began + n) * 1000}) for n in range(10))
    with closing(kafka.consumer(group=kafka.name)) as earlier_application:
        earlier_application.commit(offsets=[TopicPartition(kafka.source, 0, 3)], asynchronous=False)
    if start == "time":
        start = datetime.fromtimestamp(began + 6, UTC).isoformat()
    job.job(**kafka.job(start=start)).run()

    kafka.send(numbered(10, 12))
    job.job(**kafka.job(start="latest")).run()

    assert numbers(kafka) == list(range(first, 12))


def test_a_time_after_the_last_record_starts_at_the_end(job, kafka):
    kafka.send(numbered(0, 5))
    assert job.job(**kafka.job(start="2200-01-01")).run() == {}
    kafka.send(numbered(5, 6))
    assert job.run() == {"delivered": 1}


def test_partitions_added_while_running_are_read_from_their_start(project, kafka):
    kafka.create(kafka.source, 2)
    process = project.job(**kafka.job(start="latest")).start()
    wait_for(lambda: "Running" in process.log.read_text())
    kafka.send(numbered(0, 10), partition=1)

    kafka.grow(kafka.source, 4)
    kafka.send(numbered(10, 20), partition=2)
    kafka.send(numbered(20, 30), partition=3)

    wait_for(lambda: project.progress() == 30)
    assert counts(project.finish(process)) == {"delivered": 30}
    assert numbers(kafka) == list(range(30))


def test_only_committed_transactions_are_read_and_a_drain_ends_past_their_markers(job, kafka):
    producer = kafka.producer({"transactional.id": f"{kafka.name}-upstream"})
    producer.init_transactions()
    for n, ending in enumerate(["commit", "abort", "commit", "abort", "leave open"]):
        producer.begin_transaction()
        producer.produce(kafka.source, b'{"n": %d}' % n)
        producer.flush()
        if ending != "leave open":
            getattr(producer, f"{ending}_transaction")()

    assert job.run() == {"delivered": 2}
    producer.commit_transaction()
    assert job.run() == {"delivered": 1}
    assert numbers(kafka) == [0, 2, 4]
    assert job.status()["lag"] == 0


def test_lost_offsets_are_refused_or_reported(job, kafka):
    kafka.send(numbered(0, 100))
    job.run()
    kafka.send(numbered(100, 300))
    kafka.trim(kafka.source, 200)

    assert "lost 100 offsets (100 to 199)" in job.fails()
    assert "lost 100 offsets" in job.status()["problem"]

    job.job(**kafka.job(on_offset_lost="earliest"))
    assert "lost 100 offsets" in job.headrace("run", job.file, "--drain").stderr
    assert numbers(kafka) == [*range(100), *range(200, 300)]
    assert job.status()["positions"][0]["lost"] == 100


@pytest.mark.parametrize("policy", ["fail", "earliest"])
def test_offsets_lost_while_the_job_is_paused(job, kafka, policy):
    kafka.send(numbered(0, 100))
    process = job.job(**kafka.job(on_offset_lost=policy)).start()
    wait_for(lambda: job.progress() == 100)
    job.signal_group(process, signal.SIGSTOP)
    time.sleep(0.3)  # The broker answers the fetch that was already sent.
    kafka.send(numbered(100, 300))
    kafka.trim(kafka.source, 200)
    job.signal_group(process, signal.SIGCONT)

    if policy == "fail":
        assert counts(job.finish(process, None, status=1)) == {"delivered": 100}
    else:
        wait_for(lambda: job.progress() == 200)
        assert counts(job.finish(process)) == {"delivered": 200}
    assert "lost 100 offsets" in process.log.read_text()


def test_a_recreated_topic_is_never_resumed_at_the_old_position(job, kafka):
    kafka.send(numbered(0, 100))
    job.run()
    kafka.delete(kafka.source)
    kafka.create(kafka.source)
    kafka.send(numbered(100, 250))

    assert "deleted and created again" in job.fails()
    assert job.job(**kafka.job(on_offset_lost="earliest")).run() == {"delivered": 150}
    assert numbers(kafka) == list(range(250))


def test_a_topic_recreated_under_a_running_job_ends_it(job, kafka):
    kafka.send(numbered(0, 100))
    process = job.start()
    wait_for(lambda: job.progress() == 100)
    kafka.delete(kafka.source)
    kafka.create(kafka.source)
    kafka.send(numbered(100, 250))

    job.finish(process, None, status=1)
    job.job(**kafka.job(on_offset_lost="earliest")).run()
    assert numbers(kafka) == list(range(250))


def test_kafkas_own_lag_tool_reads_the_group(project, kafka):
    kafka.create(kafka.source, 2)
    kafka.send(numbered(0, 7), partition=1)
    project.job(**kafka.job(), order="any").run("--workers", 2)
    kafka.send(numbered(7, 10), partition=1)

    table = run_tool(
        "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
        *("--bootstrap-server", kafka.brokers, "--describe", "--group", kafka.name),
    )
    rows = sorted(line.split()[2:6] for line in table.splitlines() if kafka.source in line)
    assert rows == [["0", "0", "0", "0"], ["1", "7", "10", "3"]]


def test_a_group_with_live_members_is_refused(job, kafka):
    with closing(kafka.consumer(group=kafka.name)) as member:
        member.subscribe([kafka.source])
        wait_for(lambda: (member.poll(0.1), member.assignment())[1])
        assert "has live members" in job.fails()


def test_a_misspelt_topic_is_not_created(job, kafka):
    job.job(**kafka.job(topics=[f"{kafka.source}n"]))
    assert f"Did you mean '{kafka.source}'?" in job.fails()
    assert [topic for topic in kafka.topics() if kafka.name in topic] == [kafka.source]


def test_several_workers_need_consent_to_reorder(job):
    assert "order: any" in job.fails("--workers", 2, status=2)


def test_a_header_name_that_is_not_text_does_not_stop_the_job(job, kafka):
    # This client only sends text, so spoil a string of our own. Clients in C need no help.
    name = "".join(["a", "b"])
    ctypes.memset(id(name) + sys.getsizeof("") - 1, 0xFF, 1)
    kafka.send(numbered(0, 2), headers=[(name, b"1"), ("fine", None)])
    kafka.send(numbered(2, 3))
    assert job.run() == {"delivered": 3}
    mended = [("\ufffd", b"1"), ("fine", None)]
    assert [message.headers() for message in kafka.messages()] == [mended, mended, None]


def test_a_named_group_without_offsets_and_a_consumer_that_joins_are_reported(job, kafka):
    kafka.send(numbered(0, 3))
    loaded = Job.from_yaml(job.job(kafka={"brokers": kafka.brokers, "group": kafka.out}).file)
    (split,) = check(loaded)
    assert f"the group {kafka.out} has no offsets" in split.warning

    with closing(kafka.consumer(group=kafka.out)) as other:
        other.subscribe([kafka.source])
        wait_for(lambda: other.poll(0.1))
        with pytest.raises(SourceError, match="another consumer has joined"):
            loaded.source.publish(loaded.connect()[0], [split], {split.name: 1})
