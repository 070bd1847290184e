"""Keeping an index in line with its records."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from headrace.connectors.search import destination
from headrace.connectors.search.folder import Layout
from headrace.connectors.search.searcher import Searcher
from headrace.core import codec
from headrace.core.search import StoreError
from tests.connectors.search.shelf import delivery


def test_an_update_or_a_tombstone_takes_all_of_a_records_documents(shelf):
    index = shelf().put(a=["old one", "old two", "old three"], b="old")
    assert index.search("old").total_matched == 4
    assert index.put(a=["new"]).found("old") == "b"
    assert index.put(b=[]).found("old new") == "a"


def test_a_tombstone_deletes_its_key_in_every_scope(shelf):
    index = shelf()
    names = {"1k": "k", "2k": "k", "1j": "j"}
    index.writer.upsert([delivery(name, [{"text": "mill"}], key) for name, key in names.items()])
    assert index.put(k=[]).ids("mill") == ["1j"]


@pytest.mark.parametrize("vector", ["", ',"embedding":[1,2]', ',"embedding":["x"]'])
def test_a_document_comes_back_as_it_was(shelf, vector):
    start = (
        '{"text":["mill",{"at":7}],"n":123456789012345678901234567890,"x":0.10000000000000000001'
    )
    [hit] = shelf().put(a=f"{start}{vector}}}".encode()).search("mill AND 7").hits
    assert codec.encode(hit.data).decode() == start + (vector if "x" in vector else "") + "}"


def test_writers_take_turns_while_a_reader_sees_whole_batches(shelf):
    def write(worker):
        index = indexes[worker]
        for turn in range(3):
            index.put(**{f"{worker}-{turn}-{n}": "mill" for n in range(10)})

    indexes, totals = [shelf() for _ in range(3)], []
    with ThreadPoolExecutor() as threads:
        writing = [threads.submit(write, worker) for worker in range(3)]
        while wait(writing, 0.01).not_done:
            totals.append(indexes[0].search("mill", limit=1).total_matched)
    assert [each.result() for each in writing] == [None] * 3
    totals.append(indexes[0].search("mill").total_matched)
    assert totals == sorted(totals)
    assert totals[-1] == 90
    assert not any(total % 10 for total in totals)


def test_a_batch_is_written_again_after_a_crash_just_before_its_commit(shelf):
    index = shelf(embed=lambda text: [1]).put(a={"text": "old", "embedding": [1]}, b="other")
    before = {path: path.read_bytes() for path in index.path.glob("words-*/[!.]*")}
    index.put(a={"text": "new", "embedding": [1]})
    for path, content in before.items():
        path.write_bytes(content)
    assert index.found("old", mode="lexical") == "a"
    index.put(a={"text": "new", "embedding": [1]})
    assert [hit.data for hit in index.search("old").hits] == [{"text": "new"}]


def test_other_fields_or_facets_rebuild_the_index_under_its_readers(shelf):
    paper = {"text": "mill", "note": "weir", "kind": "x", "at": {"v": [1, 0]}}
    first = shelf(embed=lambda text: [1, 0], vector="at.v").put(a=paper, b="mill")
    assert first.found("weir", mode="lexical") == ""
    second = shelf(fields=["note", "text"], facets="kind", vector="at.v")
    [hit] = first.search("note:weir", filters=["kind=x"]).hits
    assert (hit.legs, hit.data) == (("lexical", "semantic"), paper | {"at": {}})
    assert second.put(a=[]).found("mill") == "b"
    assert len(list(first.path.glob("words-*"))) == 1


def test_a_dataset_is_replaced_as_a_whole(shelf):
    first = shelf(edition="one").put(a="mill", b="mill")
    destination, context = first.destination, first.context
    with pytest.raises(StoreError, match="no search index"):
        first.search("mill")
    destination.publish(context, "one")
    shelf(edition="two").put(c="mill")
    shelf(edition="three").put(d="mill")
    assert first.found("mill") == "ab"
    for _ in range(2):
        destination.publish(context, "two")
    for edition in ("one", "two", "three"):
        destination.discard(context, edition)
        assert destination.is_published(context, edition) == (edition == "two")
    assert first.found("mill") == "c"
    (first.path / "notes.txt").touch()
    destination.delete(context)
    assert [path.name for path in first.path.iterdir()] == ["notes.txt"]


def test_another_jobs_index_is_refused(shelf):
    index = shelf().put(a="mill")
    for other in ({"name": "other"}, {"edition": "one"}):
        with pytest.raises(StoreError, match="belongs to the streaming job job"):
            shelf(**other)
    assert index.found("mill") == "a"


def test_a_reset_keeps_the_old_index_aside(shelf):
    index = shelf().put(a="mill")
    [said] = index.destination.set_aside(index.context, {})
    assert shelf().found("mill") == ""
    with Searcher(said.split(" is now ")[1]) as old:
        assert old.search("mill").total_matched == 1


def test_damage_and_other_formats_are_faults_of_the_store(shelf):
    index = shelf().put(a="mill")
    [words] = index.path.glob("words-*")
    next(words.glob("*.term")).write_bytes(b"damaged")
    with pytest.raises(StoreError, match="cannot be used"):
        index.search("mill")
    shutil.rmtree(words)
    with pytest.raises(StoreError, match="cannot be used"):
        index.put(b="weir")
    (index.path / "MANIFEST").write_text(json.dumps({"format": 3}))
    with pytest.raises(StoreError, match="has format 3"):
        index.search("mill")


def test_words_are_found_within_text_that_has_no_spaces(shelf):
    index = shelf().put(a="古い水力発電所とPump", b="力水", c="โรงไฟฟ้าพลังน้ำขนาดเล็ก")
    assert (index.found("水力"), index.found("水"), index.found("pump")) == ("a", "ab", "a")
    assert index.found("พลังน้ำ") == "c"
    assert index.found("NEAR(水力 pump, 4)") == "a"
    index.put(d="山" * 500 + "水車小屋" + "川" * 500)
    for query in ("発電", "水車"):
        [[snippet]] = [hit.snippets for hit in index.search(query).hits]
        assert [snippet.text[a:b] for a, b in snippet.highlights] == [query]
        assert snippet.text.isprintable()


def test_an_index_of_format_1_is_read_as_it_is_and_rebuilt_by_the_next_run(shelf, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(destination, "Layout", lambda fields, facets, _: Layout(fields, facets))
        old = shelf(fields="text").put(a={"text": "水力発電 weirs", "embedding": [1, 2]})
    manifest = json.loads((old.path / "MANIFEST").read_text()) | {"format": 1}
    del manifest["layout"]["splits_unspaced"]
    (old.path / "MANIFEST").write_text(json.dumps(manifest))
    assert [old.found(query) for query in ("水力発電", "発電", "weir")] == ["a", "", "a"]

    shelf(fields="text")
    assert [old.found(query) for query in ("水力発電", "発電", "weir")] == ["a", "a", "a"]
    assert old.search("weir", vectors=True).hits[0].data["embedding"] == [1, 2]


def test_the_abstract_of_a_listing_is_searched_by_default(shelf, caplog):
    assert shelf().put(a={"title": "Mills", "abstract": "On weirs."}).found("weir") == "a"
    assert not caplog.records
