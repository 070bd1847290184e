"""What a guard lets through, within one run."""

import subprocess
import sys
import time
from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.core import ConfigError, Document, InvalidRecord, Pipeline, Skip, StateError
from headrace.operators import Guard


def through(items, **options):
    with Guard(**options) as guard:
        return list(guard.iter(items))


def test_importing_it_loads_neither_bytewax_nor_kafka():
    code = "import sys; from headrace.operators import Guard; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "headrace.operators.guarding.guard" in loaded
    assert not {"bytewax", "confluent_kafka"} & set(loaded)


def test_it_yields_the_first_copies_themselves_and_counts():
    items = [{"a": 1, "b": 2}, {"b": 2, "a": 1}, Document({"a": 1, "b": 2}), {"a": 2}]
    with Guard() as guard:
        assert list(map(id, guard.iter(items))) == [id(items[0]), id(items[3])]
    assert (guard.stats.read, guard.stats.delivered, guard.stats.duplicate) == (4, 2, 2)


def test_text_is_compared_as_it_is_and_equals_no_json():
    items = ['{"a":1}', {"a": 1}, "é", "é".encode(), "\ud800", "\ud800", "", "", 1, "1", {}, {}]
    assert through(items) == ['{"a":1}', {"a": 1}, "é", "\ud800", "", 1, "1", {}]


@pytest.mark.parametrize(
    ("dedup", "kept"),
    [
        (False, [0, 1, 2, 3, 4]),
        ({"fields": ["text"]}, [0, 1]),
        ({"ignore": ["n", "id"]}, [0, 1, 4]),
        ({"fields": "text", "scope": "tenant"}, [0, 1, 4]),
        ({"fields": "text", "key": "id"}, [0, 1, 2, 4]),
    ],
)
def test_the_options_of_a_job_file(dedup, kept):
    rows = [(1, "A", "x"), (1, "B", "x"), (1, "A", "x"), (1, "A", "x"), (2, "A", "y")]
    items = [{"n": n, "id": i, "text": t, "tenant": s} for n, (i, t, s) in enumerate(rows)]
    assert [item["n"] for item in through(items, dedup=dedup)] == kept


values = st.none() | st.integers(0, 2) | st.text(' a"é', max_size=2)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.dictionaries(st.sampled_from(["a", "b"]), values), st.sampled_from([None, ["a"]]))
def test_a_dict_and_its_document_are_copies(data, fields):
    with Guard(dedup={"fields": fields}) as guard:
        count = len(list(guard.iter([data, Document(data)])))
    is_blank = fields and not str("" if data.get("a") is None else data["a"]).strip()
    assert (count, guard.stats.no_content) == ((2, 2) if is_blank else (1, 0))


@given(st.dictionaries(st.sampled_from(["a", "b"]), values))
def test_a_dict_and_its_document_are_copies_by_key(data):
    with Guard(dedup={"key": "a"}) as guard:
        count = len(list(guard.iter([data, Document(data), data])))
    assert count == (3 if data.get("a") is None else 1)


def test_ttl_counts_from_the_delivered_copy_in_record_time():
    docs = [Document({"a": 1}, timestamp=1_000_000 + s * 1000) for s in (0, 40, 59, 60, 100)]
    assert through(docs, dedup={"ttl": "1m"}) == [docs[0], docs[3]]


def test_ttl_counts_in_arrival_time_otherwise():
    def slowly():
        yield from "aa"
        time.sleep(0.25)
        yield "a"

    assert through(slowly(), dedup={"ttl": "200ms"}) == ["a", "a"]


def test_sweeping_expired_fingerprints_keeps_the_live_ones():
    def docs():
        for n in range(12_000):
            yield Document({"n": n}, timestamp=1_000_000 + n)
            yield Document({"n": max(n - 900, 0)}, timestamp=1_000_000 + n)

    assert [doc.data["n"] for doc in through(docs(), dedup={"ttl": 1})] == list(range(12_000))


class Page:
    def __init__(self, body):
        self.body = body


def test_any_object_needs_a_content_function():
    pages = [Page("a"), Page("a"), Page(None), Page(None), Page(" "), Page(" ")]
    assert through(pages, content=lambda page: page.body) == [pages[0], *pages[2:]]
    assert through(pages, dedup=False) == pages
    with pytest.raises(InvalidRecord, match=r"item 1.*`content` function"):
        through(pages)


def test_a_dataclass_is_compared_by_its_fields():
    @dataclass
    class Point:
        x: int

    assert through([Point(1), Point(2), Point(1)]) == [Point(1), Point(2)]


def test_nothing_is_read_ahead():
    taken = []
    items = Guard().iter(taken.append(n) or n for n in range(100))
    assert (next(items), taken) == (0, [0])
    assert (next(items), taken) == (1, [0, 1])


def test_a_reused_dict_and_a_consumer_that_changes_it():
    def reusing(row={}):  # noqa: B006
        for n in (1, 2, 1, 3, 2):
            row["n"] = n
            yield row

    assert [row.pop("n") for row in Guard().iter(reusing())] == [1, 2, 3]


def test_a_function_replaces_keeps_or_filters():
    def tidy(word):
        if word == "drop":
            raise Skip
        return word.upper() if word.islower() else None

    with Guard(process=tidy) as guard:
        assert list(guard.iter(["a", "drop", "Kept", "a"])) == ["A", "Kept"]
    assert (guard.stats.filtered, guard.stats.duplicate) == (1, 1)


def test_an_async_function():
    async def double(n):
        return 2 * n

    assert through([0, 1, 1, 2], process=double) == [0, 2, 4]


def test_a_pipeline_works_on_copies_and_may_split():
    pipeline = Pipeline(lambda doc: [{"word": word} for word in doc.data.pop("text").split()])
    items = [{"text": "a b"}, Document({"text": "c"})]
    with Guard(process=pipeline) as guard:
        assert list(guard.iter(items)) == [{"word": "a"}, {"word": "b"}, Document({"word": "c"})]
    assert items[0] == {"text": "a b"}
    assert guard.stats.delivered == 2


def test_an_iteration_that_was_cut_off_does_not_look_finished():
    guard = Guard()
    first = guard.iter("abc")
    next(first)
    assert list(guard.iter("ab")) == ["a", "b"]
    with pytest.raises(StateError, match="another source"):
        next(first)
    guard.close()
    with pytest.raises(StateError, match="closed"):
        guard.iter("a")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policy": "ignore"}, "policy"),
        ({"checkpoint_every": 0}, "checkpoint_every"),
        ({"dedup": {"feilds": ["a"]}}, "Did you mean 'fields'"),
        ({"dedup": "text"}, "dedup"),
        ({"content": "text"}, "content"),
        ({"process": 3}, "process"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(ConfigError, match=message):
        Guard(**options)
