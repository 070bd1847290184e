"""One contract for both forms of the ledger."""

import pytest
from confluent_kafka import KafkaError

from headrace.core import StateError
from headrace.state import manifest
from headrace.state.kafka.cluster import Cluster
from headrace.state.kafka.ledger import KafkaLedger
from headrace.state.kafka.settings import KafkaSettings
from headrace.state.kafka.transactions import Transactions
from headrace.state.ledger import Commit, take_over
from headrace.state.sqlite_ledger import SqliteLedger
from tests.support.project import wait_for


@pytest.fixture(params=["sqlite", "kafka"])
def connect(request, tmp_path):
    def ledger():
        if request.param == "sqlite":
            return SqliteLedger(tmp_path / "ledger.sqlite")
        kafka = request.getfixturevalue("kafka")
        cluster = Cluster(KafkaSettings(brokers=kafka.brokers), kafka.name)
        return KafkaLedger(cluster, kafka.ledger, kafka.name)

    def claimed(writer=None):
        found = ledger()
        if writer:
            found.create()
            found.claim(writer)
        return found

    return claimed


def test_looking_creates_nothing(connect):
    assert not connect().exists()
    assert not connect().exists()
    connect("a")
    assert connect().exists()
    assert (connect().entries(), list(connect().packs(0))) == ({}, [])


def test_the_last_value_of_a_key_wins_and_none_deletes(connect):
    ledger = connect("a")
    ledger.commit(Commit({"kept": b"1", "changed": b"1", "deleted": b"1"}))
    ledger.commit(Commit({"changed": b"2", "deleted": None, "é/ü": b"3"}))
    assert connect().entries(wait=False) == {"kept": b"1", "changed": b"2", "é/ü": b"3"}


@pytest.mark.parametrize("connect", ["kafka"], indirect=True)
def test_a_reader_does_not_chase_a_busy_writer(connect, monkeypatch):
    ledger, offsets, later = connect("a"), Cluster.offsets, iter(range(100))
    ledger.commit(Commit({"first": b"1", "second": b"2"}))

    def overtaken(*asked, **options):
        answer = offsets(*asked, **options)
        ledger.commit(Commit({f"later {next(later)}": b"3"}))
        return answer

    monkeypatch.setattr(Cluster, "offsets", overtaken)
    assert connect().entries() == {"first": b"1", "second": b"2"}


def test_polling_follows_one_entry(connect):
    ledger, watcher = connect("a"), connect()
    assert watcher.poll("key") is None
    for changes, now in [({"key": b"1"}, b"1"), ({"other": b"2"}, b"1"), ({"key": None}, None)]:
        ledger.commit(Commit(changes))
        wait_for(lambda now=now: watcher.poll("key") == now)
    watcher.close()


def test_packs_come_in_order_from_a_cursor(connect):
    ledger = connect("a")
    packs = {f"0/{n}": bytes([n]) * 16 for n in range(200)}
    ledger.commit(Commit(packs=packs))
    cursor = ledger.cursor()
    ledger.commit(Commit(packs={"1/0": b"late"}))
    assert list(connect().packs(0)) == [*packs.items(), ("1/0", b"late")]
    assert list(connect().packs(cursor)) == [("1/0", b"late")]


def test_a_later_claim_fences_the_earlier_and_looking_does_not(connect):
    earlier, bystander = connect("a"), connect("b")
    connect().entries()
    earlier.commit(Commit({"key": b"before"}))
    connect("a")
    with pytest.raises(StateError, match="taken over"):
        earlier.commit(Commit({"key": b"after"}, {"0/0": b"pack"}))
    bystander.commit(Commit({"other": b"fine"}))
    assert connect().entries() == {"key": b"before", "other": b"fine"}
    assert not list(connect().packs(0))


def test_taking_over_fences_workers_that_the_first_look_missed(connect):
    retired = connect("worker-5")
    retired.commit(Commit({"worker/5": b"{}"}))
    assert take_over(connect("supervisor"), b"new", seen={}) == {"worker/5": b"{}", "run": b"new"}
    with pytest.raises(StateError, match="taken over"):
        retired.commit(Commit({"worker/5": b"late"}))


def test_a_newer_format_is_refused(connect):
    ledger = connect("a")
    ledger.commit(Commit({"manifest": b'{"format": 99, "changed": "beyond recognition"}'}))
    with pytest.raises(StateError, match="has format 99"):
        manifest.read(ledger.entries())


def test_a_commit_that_took_effect_but_was_reported_as_failed_is_not_repeated(kafka, monkeypatch):
    ledger = KafkaLedger(
        Cluster(KafkaSettings(brokers=kafka.brokers), "a"), kafka.ledger, kafka.name
    )
    ledger.create()
    ledger.claim("a")
    kafka.create(kafka.out)
    attempt, lost = Transactions._attempt, [KafkaError(KafkaError.INVALID_PRODUCER_ID_MAPPING)]
    monkeypatch.setattr(
        Transactions, "_attempt", lambda *a, **k: attempt(*a, **k) or (lost and lost.pop())
    )

    ledger.commit(Commit({"key": b"1"}, messages=[(kafka.out, [(b"{}", None, None, None, "", 0)])]))

    assert not lost
    assert kafka.read() == [{}]
