import time
from codecs import BOM_UTF8
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from headrace.connectors.opensearch import ids
from headrace.core.errors import InvalidRecord
from headrace.core.identity import Dedup
from tests.connectors.opensearch.support import NUMBERS, numbered, numbers, record
from tests.support.opensearch import REQUEST_LIMIT


def test_ids_never_change():
    assert ids.first(b"cs/9808001v1") == "cs/9808001v1"
    assert ids.first(b"") == "~e3b0c44298fc1c149afbf4c8996fb924"
    assert ids.further(b"abc", 2) == "~ba7816bf8f01cfea414140de5dae2223.2"


def test_every_key_gets_an_id_of_its_own(opensearch, open_index):
    plain = ["cs/9808001v1", "cmp-lg/9808001v1", 'a "b"\n?#%2F,', "水" * 170, "x" * 512]
    awkward = ["水" * 200, b"\xff\xfe", b"", ids.first(b""), ids.further(b"many", 1)]
    records = [record(key, {"n": n}) for n, key in enumerate(plain + awkward)]

    assert open_index().upsert([*records, record("many", *numbered(10, 11))]) == {}

    assert numbers(opensearch) == list(range(12))
    assert set(plain) < opensearch.documents().keys()


def test_json_is_stored_as_it_came_whatever_its_layout(opensearch, open_index):
    opensearch.create({"dynamic": False})
    laid_out = BOM_UTF8 + b'{\r\n "text": "a\\nb",\n "big": 123456789012345678901234567890\n}\n'

    assert open_index().upsert([record("a", laid_out), record("b", {})]) == {}

    assert opensearch.documents() == {
        "a": {"text": "a\nb", "big": 123456789012345678901234567890},
        "b": {},
    }


@pytest.mark.parametrize("later", [[{"n": 2}], []], ids=["update", "delete"])
def test_a_request_that_arrives_late_undoes_nothing(opensearch, open_index, monkeypatch, later):
    sent_at = time.time_ns()
    assert open_index().upsert([record("a", {"n": 0})]) == {}
    assert open_index().upsert([record("a", *later)]) == {}
    monkeypatch.setattr(time, "time_ns", lambda: sent_at)

    (fault,) = (behind := open_index()).upsert([record("a", {"n": 1})]).values()

    assert isinstance(fault, ConnectionError)
    assert list(opensearch.documents().values()) == later
    # A writer that hears of it has only a slow clock.
    assert behind.upsert([record("a", {"n": 1})]) == {}
    assert numbers(opensearch) == [1]


def test_only_the_refused_documents_fail(opensearch, open_index):
    opensearch.create({"dynamic": "strict", **NUMBERS})
    docs = [{"n": 0}, {"n": "one"}, {"other": 2}, {"_id": "x"}, b'{"n":1,"n":2}', {"n": 5}]

    failures = open_index().upsert([record(str(n), doc) for n, doc in enumerate(docs)])

    assert {n: type(fault) for n, fault in failures.items()} == dict.fromkeys(
        [1, 2, 3, 4], InvalidRecord
    )
    assert "failed to parse field [n] of type [long]" in str(failures[1])
    assert numbers(opensearch) == [0, 5]


def test_a_request_over_the_servers_limit_is_split(opensearch, open_index):
    opensearch.create({"dynamic": False})
    sizes = [REQUEST_LIMIT // 3, REQUEST_LIMIT, 10, REQUEST_LIMIT // 3]
    records = [record(str(n), {"n": n, "text": "x" * size}) for n, size in enumerate(sizes)]

    failures = open_index(batch_size="64MB").upsert(records)

    assert list(failures) == [1]
    assert isinstance(failures[1], InvalidRecord)
    assert "http.max_content_length" in str(failures[1])
    assert numbers(opensearch) == [0, 2, 3]


def test_updates_and_tombstones_remove_stale_documents_before_any_refresh(opensearch, open_index):
    opensearch.create(number_of_shards=3)
    many = numbered(*range(100, 140))
    assert open_index().upsert([record(key, *many) for key in "abcd"]) == {}

    # Another writer, as after a restart, remembers nothing.
    later = [record("a", *numbered(1, 2, 3)), record("b", {"n": 4}), record("c"), record("never")]
    assert open_index().upsert(later) == {}

    assert numbers(opensearch) == [1, 2, 3, 4, *range(100, 140)]


def test_a_tombstone_needs_no_index(open_index, context):
    assert open_index().upsert([record("a")]) == {}
    context.dedup = Dedup(key="id", scope="tenant")
    assert open_index(index="never-made").upsert([record("a")]) == {}


def test_updates_cost_a_look_up_only_once_a_record_has_had_several_documents(open_index, relay):
    index = open_index(url=relay.url)
    records = [record(str(n), {"n": n}) for n in range(50)]

    index.upsert(records)
    assert len(relay.requests) == 1
    index.upsert(records)  # The first update also asks whether the index has such a record.
    index.upsert(records)
    assert len(relay.requests) == 5
    index.upsert([record("a", *numbered(1, 2))])
    before = len(relay.requests)
    index.upsert(records)
    assert len(relay.requests) == before + 2


def test_a_tombstone_deletes_its_key_in_every_scope(opensearch, open_index, context):
    context.dedup = Dedup(key="id", scope="tenant")
    opensearch.create(number_of_shards=3)
    index = open_index()
    for scope in (b":x", b":y", b":z"):
        index.upsert([record("a", *numbered(1, 2, 3), scope=scope)])
        index.upsert([record("b", *numbered(4, 5), scope=scope)])

    assert index.upsert([record("a"), record("b", {"n": 6}, scope=b":x")]) == {}

    assert numbers(opensearch) == [4, 4, 5, 5, 6]


def test_a_record_refused_in_part_leaves_the_earlier_version(opensearch, open_index):
    opensearch.create(NUMBERS)
    index = open_index()
    index.upsert([record("a", *numbered(1, 2)), record("b", *numbered(3, 4, 5))])
    before = opensearch.documents()

    failures = index.upsert(
        [
            record("a", *numbered(7, "bad", 8, 9)),
            record("b", *numbered("bad", 7)),
            record("new", *numbered(7, 8, "bad")),
        ]
    )

    assert [type(fault) for fault in failures.values()] == [InvalidRecord] * 3
    assert str(failures[0]).startswith("document 2 of 4: the index")
    assert str(failures[0]).endswith("The index keeps what it had for this record.")
    assert opensearch.documents() == before


def test_without_sources_a_record_refused_in_part_is_removed(opensearch, open_index):
    opensearch.create({"_source": {"enabled": False}, **NUMBERS})
    index = open_index()
    index.upsert([record("a", *numbered(1, 2, 3, 4))])

    failures = index.upsert([record("a", *numbered(7, "bad"))])

    assert "this record was removed" in str(failures[0])
    assert opensearch.documents() == {}


def test_what_a_crash_left_of_a_refused_record_is_removed_or_explained(
    opensearch, open_index, relay
):
    opensearch.create(NUMBERS)
    records = [record("a", *numbered(1, "bad", 2)), record("b", *numbered(3, "bad"))]
    relay.answer = lambda r: r.forward() and None if "_bulk" in r.path else r.forward()
    with pytest.raises(ConnectionError):
        open_index(url=relay.url).upsert(records)

    failures = open_index().upsert(records)

    assert "A crash had left a part of it, so this record was removed" in str(failures[0])
    assert "Its other documents stay" in str(failures[1])
    assert numbers(opensearch) == [3]


def test_a_pipeline_runs_once_and_may_refuse(opensearch, open_index):
    steps = [
        {"fail": {"if": "ctx.n == 0", "message": "no zeros"}},
        {"append": {"field": "ran", "value": 1}},
    ]
    opensearch.ask("PUT", f"/_ingest/pipeline/{opensearch.index}", {"processors": steps})
    index = open_index(pipeline=opensearch.index)
    index.upsert([record("a", {"n": 1})])

    failures = index.upsert([record("a", *numbered(2, 0))])

    assert isinstance(failures[0], InvalidRecord)
    assert "no zeros" in str(failures[0])
    assert opensearch.documents() == {"a": {"n": 1, "ran": [1]}}


@pytest.mark.parametrize("scope", [[], ["tenant"]])
def test_the_index_holds_each_keys_last_accepted_version(opensearch, open_index, context, scope):
    context.dedup = Dedup(key="id", scope=scope)
    opensearch.create(NUMBERS, number_of_shards=2, **{"translog.durability": "async"})
    index, serial, expected = open_index(), count(), {}
    version = st.tuples(st.integers(0, 9), st.none() | st.integers(0, 8))

    @settings(max_examples=25, suppress_health_check=list(HealthCheck))
    @given(st.dictionaries(st.sampled_from("abc"), version, min_size=1))
    def write(versions):
        records, refused = [], []
        for key, (size, bad) in versions.items():
            own = ["bad" if place == bad else next(serial) for place in range(size)]
            if "bad" in own:
                refused.append(len(records))
            else:
                expected[key] = own
            records.append(record(key, *numbered(*own)))
        assert list(index.upsert(records)) == refused
        assert numbers(opensearch) == sorted(n for own in expected.values() for n in own)

    write()


def test_what_an_earlier_run_left_over_is_found_though_never_refreshed(opensearch, open_index):
    opensearch.create(number_of_shards=3)
    assert not open_index().upsert([record("a", *numbered(1, 2, 3)), record("b", *numbered(4, 5))])
    assert not open_index().upsert([record("a", *numbered(6)), record("b")])
    assert numbers(opensearch) == [6]
