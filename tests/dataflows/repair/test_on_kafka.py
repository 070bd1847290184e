import json
import shutil
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest
from confluent_kafka import KafkaException

from headrace.dataflows import Job
from headrace.dataflows.owner import Owner
from headrace.state import requests
from tests.support.project import counts, wait_for

HOUR = 3_600_000


def iso(milliseconds):
    return datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat()


def test_a_running_job_takes_its_own_letters_again(project, operator, kafka):
    kafka.create(kafka.source, 2)
    kafka.create(kafka.dead)
    project.job(**kafka.job(), dedup={"key": "$key"})
    stamp = int(time.time() * 1000) - HOUR
    own = {"headers": [("trace", b"\xff")], "timestamp": stamp}
    records = [("kept", {"bad": 1}), ("newer", {"bad": 1}), ("deleted", {"bad": 1})]
    records += [("newer", {"v": 2}), ("deleted", None)]
    kafka.send([(value, {"key": key, **own}) for key, value in records])
    running = project.start()
    wait_for(lambda: project.progress() == 5)
    theirs = dict(kafka.messages(kafka.dead)[0].headers())
    theirs["__connect.errors.connector.name"] = b"another"
    kafka.send([({"bad": 1}, {"headers": theirs}), b"not a letter"], kafka.dead)

    assert operator.json("dlq redrive")["queued"] == 3
    wait_for(lambda: project.progress() == 8)
    assert len(operator.letters("--state", "new")) == 1  # The other two are out of date.
    operator.fix()
    assert operator.json("dlq redrive")["queued"] == 1
    wait_for(lambda: project.progress() == 9)
    assert operator.lookup({"bad": 1}, "--key", "kept")["delivered"]
    assert operator.lookup({"v": 2}, "--key", "deleted")["delivered"] is False
    assert "--key" in operator("lookup", "{}", status=2)

    report = project.finish(running)
    assert counts(report) == {"delivered": 3, "filtered": 2, "dead_lettered": 4}
    assert (report["redriven"], report["superseded"]) == (4, 2)
    [kept] = [message for message in kafka.messages() if message.key() == b"kept"]
    assert (kept.headers(), kept.timestamp()[1]) == (own["headers"], stamp)
    assert "WARNING" not in running.log.read_text()
    shutil.rmtree(project.state)
    assert operator.lookup({"v": 2}, "--key", "newer")["delivered"]
    assert not project.state.exists()

    with closing(Job.from_yaml(project.file).connect()[1]) as ledger:
        [parts] = requests._all_taken(ledger.entries()).values()
    assert len(parts[0]) == 2, "one range, across markers and the letters of others"


def test_letters_that_are_cut_or_expire_and_a_reset(project, operator, kafka):
    kafka.create(kafka.source)
    kafka.create(kafka.dead, config={"max.message.bytes": "5000"})
    project.job(**kafka.job())
    large = [{"n": n, "bad": 1, "text": "x" * 9000} for n in (2, 3)]
    kafka.send([{"n": 1, "bad": 1}, *large])
    project.run()
    operator.fix()
    kafka.trim(kafka.source, 2)
    expiring, gone, _ = (letter["id"] for letter in operator.letters())

    done = operator.json("dlq redrive")
    assert (done["queued"], done["cut_ids"]) == (2, [gone])
    kafka.trim(kafka.dead, int(expiring[2:]) + 1)
    said = project.headrace("run", project.file, "--drain").stderr

    assert "redrive 1 leaves out 1 letter" in said
    assert kafka.read() == [large[1] | {"fixed": True}]
    fix = project.folder / "fix.jsonl"
    fix.write_text(operator("dlq export"))
    assert operator.json("dlq redrive", "--from", fix)["cut"] == 1
    fix.write_text(json.dumps(large[0]))
    operator("dlq redrive", gone, "--from", fix)
    assert [letter["state"] for letter in operator.letters()] == ["queued", "redriven"]
    operator("reset", "--yes")
    assert [letter["state"] for letter in operator.letters()] == ["new", "redriven"]


def test_a_refused_record_that_is_both_sent_again_and_redriven_arrives_once(
    project, operator, kafka
):
    kafka.create(kafka.source)
    kafka.create(kafka.out, config={"max.message.bytes": "1000"})
    project.job(**kafka.job())
    kafka.send([large := {"text": "x" * 2000}])
    assert project.run() == {"dead_lettered": 1}
    assert not operator.lookup(large)["delivered"]
    kafka.configure(kafka.out, "max.message.bytes", "100000")
    kafka.send([large])
    assert operator.json("dlq redrive", "--step", "deliver")["queued"] == 1
    assert project.run() == {"delivered": 1, "duplicate": 1}
    assert kafka.read() == [large]
    assert operator.lookup(large)["delivered_at"]


def test_a_replay_by_time_and_one_whose_offsets_expire(project, operator, kafka):
    kafka.create(kafka.source)
    project.job(**kafka.job())
    base = int(time.time() * 1000) - 10 * HOUR
    hours = [0, 1, 9, 2, 3, 4]
    kafka.send([({"n": hour}, {"timestamp": base + hour * HOUR}) for hour in hours])
    project.run()
    operator.fix()
    kafka.send([({"n": "unread"}, {"timestamp": base + 2 * HOUR})])
    operator("replay", "--since", iso(base + HOUR), "--until", iso(base + 4 * HOUR), "--yes")
    operator("replay", "--offsets", "0-1", "--partition", 0, "--yes")
    assert "no partition 1" in operator("replay", "--partition", 1, status=2)
    kafka.trim(kafka.source, 1)

    said = project.headrace("run", project.file, "--drain").stderr

    assert f"replay 2 leaves out 0 to 0 of {kafka.source}/0" in said
    again = [doc["n"] for doc in kafka.read() if "fixed" in doc]
    assert ([n for n in again if n != "unread"], again.count("unread")) == ([1, 2, 3, 1], 1)
    assert operator.json("status")["replayed"] == 4


def test_a_redrive_undoes_the_commit_that_a_killed_worker_left_open(
    project, operator, kafka, monkeypatch
):
    monkeypatch.setattr("headrace.dataflows.repair.access._ABANDONED_SECONDS", 0.3)
    kafka.create(kafka.source)
    kafka.send([{"bad": 1}])
    project.job(**kafka.job()).run()
    worker = kafka.producer({"transactional.id": f"{kafka.name}.worker-0"})
    worker.init_transactions(30)
    worker.begin_transaction()
    worker.produce(kafka.ledger, b"half", b"worker/0", 0)
    worker.flush(30)

    assert operator.json("dlq redrive")["queued"] == 1

    with pytest.raises(KafkaException, match=r"(?i)fenced"):
        worker.commit_transaction(30)
    assert [letter["state"] for letter in operator.letters()] == ["queued"]


def test_seeding_from_a_topic_keeps_keys_tombstones_and_times(project, operator, kafka):
    kafka.create(kafka.source)
    kafka.create(kafka.out, 2)
    project.job(**kafka.job(), dedup={"key": "$key", "scope": ["$topic"], "ttl": "1h"})
    records = [("a", {"v": 1}), ("a", {"v": 2}), ("b", {"v": 1}), ("b", None)]
    old = {"key": "c", "timestamp": int(time.time() * 1000) - 2 * HOUR}
    kafka.send([*((value, {"key": key}) for key, value in records), ({"v": 1}, old)], kafka.out)
    assert "--key" in operator("seed", "old.jsonl", status=2)
    assert "does not exist" in operator("seed", "--topic", f"{kafka.name}.no", status=1)

    assert operator.json("seed", "--topic", kafka.out, "--yes")["learned"] == 3

    assert operator.lookup({"v": 1}, "--key", "c")["verdict"] == "expired"
    kafka.send([({"v": 2}, {"key": "a"}), ({"v": 1}, {"key": "b"}), ({"v": 1}, {"key": "c"})])
    assert project.run() == {"delivered": 2, "duplicate": 1}


def test_a_drain_that_plans_again_keeps_its_first_ends(project, kafka):
    kafka.create(kafka.source)
    kafka.send([{"n": 1}])
    job = Job.from_yaml(project.job(**kafka.job()).file)
    job.state_folder.mkdir(parents=True)
    with closing(Owner(job)) as owner:
        owner.begin(1, drain=True)
        kafka.send([{"n": 2}])
        kafka.grow(kafka.source, 2)
        kafka.send([{"n": 3}], partition=1)
        assert [split.end for split in owner.begin(1, drain=True).splits] == [1, 0]
