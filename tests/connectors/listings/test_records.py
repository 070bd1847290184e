"""What the services' entries become, on their recorded answers where there are some."""

import json

import pytest

from headrace.connectors.listings.pages import MalformedPage
from headrace.core import InvalidRecord, Skip, SourceError
from headrace.dataflows import Job
from tests.connectors.listings.service import papers


@pytest.fixture
def recorded(shared_data):
    return lambda name: (shared_data / "api" / name).read_bytes()


def test_six_pages_of_arxiv(listing, service, recorded):
    service.fault = lambda asked: recorded(f"arxiv/q_testing_s{asked.query['start']}_m10.xml")
    job = listing("arxiv", query="all:testing & more", order="any", cap=60)
    assert len(set(job.ids())) == 60
    assert service.asked[1].query == {
        "search_query": "all:testing & more",
        "sortBy": "relevance",
        "sortOrder": "descending",
        "start": "10",
        "max_results": "10",
    }
    assert "60 of 214,881" in job.plan()[0].warning


def test_an_arxiv_record(listing, service, recorded):
    service.fault = lambda _: recorded("arxiv/id_astro-ph_0601001_s0_m100.xml")
    [read] = listing("arxiv", query="", ids="astro-ph/0601001").run()
    record = read.data
    assert record.pop("title").startswith("Frequency of Hot Jupiters")
    assert record.pop("abstract").startswith("We derive the frequencies")
    assert record["metadata"].pop("comment").startswith("62 pages")
    assert record == {
        "id": "astro-ph/0601001",
        "url": "https://arxiv.org/abs/astro-ph/0601001v1",
        "metadata": {
            "published": "2006-01-02T14:57:58Z",
            "updated": "2006-01-02T14:57:58Z",
            "journal_ref": "ActaAstron.56:1-50,2006",
            "authors": ["Andrew Gould", "Susan Dorsher", "B. Scott Gaudi", "Andrzej Udalski"],
            "categories": ["astro-ph"],
            "primary_category": "astro-ph",
            "full_text_url": "https://export.arxiv.org/pdf/astro-ph/0601001v1",
            "year": 2006,
            "version": 1,
        },
    }


def test_the_feed_of_2016(listing, service, recorded):
    service.fault = lambda _: recorded("arxiv/legacy_au_del_maestro.xml")
    first = listing("arxiv", cap=10).run()[0].data
    assert first["id"] == "1201.4869"
    assert "a phase transition to a fundamentally new" in first["abstract"]
    assert first["metadata"]["doi"] == "10.1142/S021797921244002X"


@pytest.mark.parametrize("status", [400, 200])
def test_an_arxiv_error_is_no_record(listing, service, recorded, status):
    service.fault = lambda _: (status, recorded("arxiv/id_abc_s0_m100.xml"), {})
    with pytest.raises(SourceError, match="incorrect id format for abc"):
        listing("arxiv").run()


def test_an_arxiv_query_without_results(listing, service, recorded):
    service.fault = lambda _: recorded("arxiv/id_0000.0000_s0_m100.xml")
    assert listing("arxiv").run() == []


def test_crossref_gives_other_pages_for_one_cursor(listing, service, recorded):
    service.fault = lambda _: recorded(f"crossref/works_cursor_{len(service.asked)}.json")
    records = [read.data for read in listing("crossref", limit=40, keep="page").run()]
    given = json.loads(recorded("crossref/works_cursor_1.json"))["message"]["next-cursor"]
    assert [asked.query["cursor"] for asked in service.asked] == ["*", given]
    assert len({record["id"] for record in records}) == 40
    assert records[19]["abstract"].startswith("In addition to this Swing-based")
    assert "published" not in records[0]["metadata"]

    paper, facts = records[20], records[20]["metadata"]
    assert paper["id"] == "10.1145/3027385.3027428"
    assert paper["url"] == "https://doi.org/10.1145/3027385.3027428"
    assert facts["venue"].endswith("Learning Analytics & Knowledge Conference")
    assert (facts["authors"][0], facts["published"]) == ("Maren Scheffel", "2017-03-13")
    assert facts["page"] == "289-298"
    assert facts["full_text_url"].startswith("https://dl.acm.org/doi/")


def test_crossref_markup_becomes_text(listing, service):
    marked = "<jats:title>Aim</jats:title><p>H<jats:sub>2</jats:sub>O, p < 5 &amp; n > 3</p>"
    service.entries = [{"id": "10.1/AB", "title": "<i>E. coli</i>", "abstract": marked}]
    record = listing("crossref").run()[0].data
    assert (record["id"], record["title"]) == ("10.1/ab", "E. coli")
    assert record["abstract"] == "Aim H2O, p < 5 & n > 3"


@pytest.mark.parametrize(("number", "count"), [(1, 1), (2, 1), (3, 2)])
def test_openalex_records(listing, service, recorded, number, count):
    service.fault = lambda _: recorded(f"openalex/works_search_{number}.json")
    records = [read.data for read in listing("openalex", keep="biblio.volume").run()]
    assert len(records) == count
    assert all(record["title"] and record["metadata"]["authors"] for record in records)
    if number == 3:
        paper, facts = records[0], records[0]["metadata"]
        assert paper["id"] == "W4396723768"
        assert paper["abstract"].startswith("Abstract Large language models (LLMs) have shown")
        assert (facts["doi"], facts["year"]) == ("10.1038/s42256-024-00832-8", 2024)
        assert (facts["venue"], facts["biblio.volume"]) == ("Nature Machine Intelligence", "6")


def test_fields_are_mapped_and_the_rest_is_metadata(listing, service):
    page = '[{"key": 7, "head": {"name": "A", "lang": "en"}, "price": 0.1234567890123456789012}]'
    service.fault = lambda _: (200, page, {"X-Total": 1})
    fields = {"id": "key", "title": "head.name"}
    [read] = listing("offset", records="", total="$headers.x-total", fields=fields).run()
    assert read.value == (
        b'{"id":"7","title":"A","abstract":"","url":null,'
        b'"metadata":{"head":{"lang":"en"},"price":0.1234567890123456789012}}'
    )


def test_a_next_link_in_the_body(listing, service):
    def relative(asked):
        page = service.answer(asked)
        start = int(asked.query["offset"]) + 10
        return page | {"more": f"offset?size=10&offset={start}" if start < 35 else None}

    service.fault = relative
    url = f"{service.url}/offset?offset=0&size=10"
    assert len(listing("link", url=url, paging={"type": "link", "next": "more"}).ids()) == 35


def test_a_blank_id_is_skipped_and_a_bad_entry_fails_alone(listing, service):
    blank, bad = [{"id": " "}, {"id": None}, {}], ["text", {"id": [1]}, {"id": "\ud800"}]
    service.entries = [*blank, *bad, *papers(range(5)), {}, {}]
    job = listing("offset")
    faults = [type(read.fault) for read in job.run() if read.fault]
    assert faults == [Skip] * 3 + [InvalidRecord] * 3 + [Skip] * 2
    assert len(job.all_ids) == 5
    assert job.committed[4].data == {"id": [1]}
    assert job.run() == []


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        ({"records": "results"}, "no list at results. Check `records`"),
        ({"total": "size"}, "no size. Check `total`"),
        ({"fields": {"id": "key"}}, "no entry has the field key"),
        ({"paging": {"type": "page"}, "params": {"size": 4}}, "set `page_size: 4`"),
    ],
)
def test_a_wrong_description_is_named(listing, mistake, advice):
    with pytest.raises(MalformedPage, match=advice):
        listing("page", **mistake).run()


def test_a_wrong_path_for_the_cursor_is_no_quiet_end(listing, caplog):
    paging = {"type": "cursor", "size_param": "size", "next": "nxt"}
    listing("cursor", paging=paging, total=None).run()
    assert "has no nxt" in caplog.text


def test_a_time_among_the_params_is_sent_as_it_was_written(project):
    written = "{type: api, url: 'http://a.test', paging: {type: page}, params: {since: %s}}"
    out = "{type: file, path: out.jsonl}"
    for time in ("2024-01-31T10:00:00Z", "2024-01-31T10:00:00+02:00", "2024-01-31"):
        project.file.write_text(f"name: a\nsource: {written % time}\ndestinations: [{out}]")
        assert Job.from_yaml(project.file).source.request(0).params["since"] == [time]
