import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace.core import ConfigError, Pipeline, StepError
from headrace.processors.chunk import ChunkStep


def chunks(data, **settings):
    with Pipeline({"type": "chunk", **settings}) as pipeline:
        try:
            return [doc.data for doc in pipeline.run(data).documents]
        except StepError as error:
            return error.info.message


@given(st.text("ab\u00e9\U0001f600. \n\u00a0", max_size=90), st.integers(1, 6), st.integers(0, 5))
def test_windows_are_those_of_the_list_of_words(text, stride, overlap):
    words, size = text.split(), stride + overlap
    starts = range(0, max(len(words) - overlap, 1), stride) if words else ()
    found = [text[a:b] for a, b in ChunkStep(size=size, overlap=overlap).windows(text)]
    assert [window.split() for window in found] == [words[at : at + size] for at in starts]
    assert all(window == window.strip() for window in found)


def test_a_chunk_has_its_own_copy_of_the_rest_and_says_where_it_is():
    first, second = chunks({"id": "p", "tags": ["x"], "text": " a b\nc d"}, size=3, overlap=1)
    place = {"id": "p#1", "parent": "p", "index": 1, "count": 2, "start": 5, "end": 8}
    assert second == {"id": "p", "tags": ["x"], "text": "c d", "chunk": place}
    assert first["tags"] is not second["tags"]


def test_without_an_id_the_content_names_the_document():
    one, same, other = (
        chunks(data)[0]["chunk"]["id"]
        for data in ({"text": "a", "n": 1}, {"n": 1, "text": "a"}, {"text": "a", "n": 2})
    )
    assert one == same != other


def test_text_without_spaces_is_split_too():
    assert [each["text"] for each in chunks({"text": "水力发电站"}, size=3)] == ["水力发", "电站"]
    assert len(chunks({"text": "x" * 1000}, size=5)) == 2


@pytest.mark.parametrize("text", [None, "", " \n"])
def test_a_document_with_no_words_is_kept(text):
    assert [each["title"] for each in chunks({"title": "t", "text": text})] == ["t"]


def test_what_cannot_be_split_is_explained():
    assert "no field text" in chunks({"body": "a"})
    assert "should be text" in chunks({"text": ["a"]})
    assert "max_chunks" in chunks({"text": "a b c"}, size=1, max_chunks=2)
    with pytest.raises(ConfigError, match="less than `size`"):
        chunks({}, size=5, overlap=5)


@given(st.text("a \n\u3000水", max_size=12))
def test_a_short_text_is_cut_as_a_long_one_is(text):
    [only] = chunks({"text": text})
    span = only["chunk"]["start"], only["chunk"]["end"]
    assert [span] == (list(ChunkStep().windows(text)) or [(0, 0)])


def test_words_end_at_every_kind_of_white_space_and_at_nothing_else():
    step = ChunkStep(size=1)
    ends = [c for c in map(chr, range(0x3040)) if next(step.windows(f"a{c}b")) == (0, 1)]
    assert ends == [c for c in map(chr, range(0x110000)) if c.isspace()]


def test_the_default_size_is_what_the_default_model_sees():
    def size(*later, **settings):
        return Pipeline({"type": "chunk", **settings}, *later)[0].size

    embed = {"type": "embed"}
    assert size(embed) == 150
    assert size(embed, size=400) == 400
    assert size() == size(embed | {"enabled": False}) == size(embed | {"model": "a/b"}) == 350


def test_large_other_fields_are_not_repeated_without_bound():
    said = chunks({"html": "x" * 1_000_000, "text": "a " * 300}, size=1)
    assert "each of 300 chunks would repeat 1,000,023 bytes" in said


def test_a_compacted_topic_is_not_given_chunks_that_it_would_lose(project, kafka):
    kafka.create(kafka.source)
    kafka.create(kafka.out, config={"cleanup.policy": "compact"})
    kafka.send([{"text": "one two"}, {"text": "one"}], key=b"k")
    project.job(**kafka.job(), dedup={"key": "$key"}, steps=[{"type": "chunk", "size": 1}])
    assert project.run("--drain") == {"delivered": 1, "dead_lettered": 1}
    assert [doc["chunk"]["count"] for doc in kafka.read()] == [1]
    assert "compacted" in kafka.letters()[0][1]["exception.message"]
