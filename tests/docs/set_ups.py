"""What each page takes for granted, and what its samples are held against.

A page without a function here is followed as it stands. Examples are found by a piece of their
text, so that pages need no marks.
"""

import json
import re
import shutil
import sqlite3
import ssl
import sys
from contextlib import closing
from datetime import datetime

from tests.connectors.listings.service import Service, papers
from tests.docs import jobs
from tests.docs.reader import NOTES
from tests.processors.mtap import services as mtap
from tests.support.model_api import ModelApi
from tests.support.project import wait_for
from tests.support.relay import Relay

SET_UPS = {}

WATCHED = {"type": "file", "path": "in.jsonl", "watch": True, "settle": 0}
ENRICH = [{"name": "enrich", "call": "steps:enrich"}]
ENRICHING = "def enrich(doc):\n    doc.data['title'].upper()\n"


def page(name):
    return lambda set_up: SET_UPS.setdefault(name, set_up)


def stand_in(r, address, answer):
    """For an outside service. `answer` gives a body for each request."""
    service = r.enter(Service(papers([1])))
    service.fault = answer
    r.replace(address, service.url)
    return service


def on_kafka(kafka, partitions=1):
    """The keys of a job from NAME.raw to NAME.clean."""
    kafka.source, kafka.out = f"{kafka.name}.raw", f"{kafka.name}.clean"
    kafka.create(kafka.source, partitions, {"retention.ms": "-1"})
    return kafka.job()


def certificate(r):
    """Writes ca.pem, and gives the TLS context of a server that it vouches for."""
    r.shell(
        "openssl req -x509 -newkey rsa -nodes -subj /CN=docs -keyout key.pem -out ca.pem "
        "-addext subjectAltName=IP:127.0.0.1"
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(r.folder / "ca.pem", r.folder / "key.pem")
    return context


@page("README.md")
def readme(r):
    kafka = r.use_kafka("notes")
    r.copy("examples/kafka/job.yaml")
    r.copy("examples/demo/notes.jsonl")
    shown = r.load(r.localized(r.take("name: notes").text))
    assert shown == r.load((r.folder / "examples/kafka/job.yaml").read_text())
    r.finish()
    assert len(kafka.read(f"{kafka.name}.clean")) == 4


@page("docs/bytewax-operators.md")
def bytewax_operators(r):
    r.write("notes.jsonl", [*NOTES, NOTES[0], {}])
    assert r.do("bytewax.run").count("words") == len(NOTES)
    assert len(r.project.read("dead.jsonl")) == 1


@page("docs/connectors.md")
def connectors(r):
    """tests/connectors/contract also puts this page's code through every connector's tests."""
    job, entry_points = r.take("shelf:TableSource"), r.take("entry-points")
    parts = [r.take(marker).text for marker in ("import", "ListingSource", "(Source)", "(Writer)")]
    r.write("shelf.py", "\n\n".join(parts))
    with closing(sqlite3.connect(r.folder / "papers.db")) as db, db:
        db.execute("CREATE TABLE papers AS SELECT 'Weirs' AS title")
    with closing(sqlite3.connect(r.follow(job).folder / "clean.db")) as db:
        assert db.execute("SELECT json FROM docs").fetchall() == [('{"title": "Weirs"}',)]
    assert set(re.findall(r'"shelf:(\w+)"', entry_points.text)) <= set(dir(sys.modules["shelf"]))


@page("docs/console.md")
def console(r):
    r.export(HEADRACE_TOKEN="a-token-for-the-manual")
    r.job(name="papers", source=WATCHED)
    r.job("papers.yaml", name="papers", source=WATCHED)
    r.job("news.yaml", name="news")


@page("docs/datasets.md")
def datasets(r):
    r.write("stations.csv", "code,name\nAAA,Mill Lane\n")


@page("docs/dedup.md")
@page("docs/near-duplicates.md")
def a_folder_of_notes(r):
    r.write("in/notes.jsonl", [*NOTES, NOTES[0]])


@page("docs/enriching.md")
def enriching(r):
    api = r.enter(ModelApi())
    api.answer = lambda asked: {"rivers": ["Avon"]} if "rivers" in asked else {"relevant": True}
    r.replace(r"http://127\.0\.0\.1:8080/v1|https://api\.openai\.com/v1", api.url)
    r.export(OPENAI_API_KEY="a-key-for-the-manual")
    r.write("in.jsonl", [{"id": "p7", "title": "Weirs", "text": "water " * 600}])
    chunk = r.do("type: embed").read()[1]
    r.shows(
        '"chunk"', {key: chunk[key] for key in ("id", "text", "chunk")}, ["count", "start", "end"]
    )


@page("docs/errors.md")
def errors(r):
    r.write("in.jsonl", [*NOTES, {}])
    r.write("steps.py", ENRICHING)
    r.base["steps"] = ENRICH
    r.do("error_handlers:", dead_lettered=1)
    r.write("handlers.py", r.take("class Forgive").text)
    r.job(error_handlers=[{"name": "handlers:Forgive", "params": {"error_type": "KeyError"}}])
    assert r.project.run() == {"delivered": len(NOTES), "filtered": 1}


@page("docs/files.md")
def files(r):
    r.write("in/2026/march.csv", "id,title\n1,Weirs\n")
    r.shell("gzip in/2026/march.csv")
    prices = "name;year;price;in_stock\nCafé;2020;1,50;true\n"
    (r.folder / "prices.csv").write_bytes(prices.encode("cp1252"))
    r.write("export.json", [{"data": {"items": NOTES}}])
    r.write("library/weirs.txt", "A weir raises the river.")
    r.write("inbox/notes.jsonl", NOTES)
    r.export(TOKEN="a-token-for-the-manual")
    packed = (r.folder / "in/2026/march.csv.gz").read_bytes()
    stand_in(r, r"https://example\.org", lambda asked: packed)
    assert r.do("cp1252").read() == [{"name": "Café", "year": 2020, "price": 1.5, "in_stock": True}]


@page("docs/guard.md")
def guard(r):
    first = r.take("checkpoint_path")
    assert r.follow(first).startswith("1\n3\n{")
    assert r.follow(first).startswith("{")
    assert r.do("guard.match").startswith("False None\nTrue Match(")
    assert r.do("process=int") == "[1, 2]\n"


@page("docs/job-file.md")
def job_file(r):
    kafka = r.use_kafka("papers")
    on_kafka(kafka)
    kafka.send(NOTES)
    r.copy("examples/demo/steps.py", "steps.py")
    r.finish()
    assert json.loads((r.folder / "job.schema.json").read_text())["title"] == "A Headrace job"


@page("docs/kafka.md")
def kafka_page(r):
    r.export(KAFKA_PASSWORD="a-password-for-the-manual")


@page("docs/kafka-formats.md")
def kafka_formats(r):
    kafka, registry = r.use_kafka("papers"), r.fixture("registry_url")
    r.base |= {"name": kafka.name, "kafka": on_kafka(kafka)["kafka"]}
    r.replace("http://registry:8081", registry)
    r.replace("https://registry:8081", r.enter(Relay(registry, certificate(r))).url)
    r.replace("/etc/kafka/ca.pem", str(r.folder / "ca.pem"))
    r.export(REGISTRY_PASSWORD="a-password-for-the-manual")
    fields = [{"name": "title", "type": "string"}]
    r.write("paper.avsc", [{"type": "record", "name": "Paper", "fields": fields}])
    r.write("in.jsonl", [{"title": "Weirs"}])
    avro = {"format": "avro", "schema_registry": registry, "schema_file": "paper.avsc"}
    feed = [{"type": "kafka", "topic": kafka.source, **avro}]
    r.job(name=f"{kafka.name}.feed", destinations=feed)
    r.shell("headrace run job.yaml")
    r.finish()
    assert [message.value()[5:] for message in kafka.messages()] == [b"\nWeirs"]


@page("docs/listings.md")
def listings(r):
    def answer(asked):
        item = {"uuid": "a", "headline": "Weirs", "summary": "On weirs.", "links": {"self": "/a"}}
        articles = {"data": {"items": [item]}, "meta": {"count": 1, "next": None}}
        paper = (200, "The whole paper.", {"Content-Type": "text/plain"})
        return {"/v1/articles": articles, "/paper": paper}.get(asked.path)

    service = stand_in(r, r"https://example\.org", answer)
    r.export(API_TOKEN="a-token-for-the-manual")
    r.replace("type: arxiv", f"type: arxiv\n  url: {service.url}/arxiv\n  interval: 0")
    r.shows('"abstract"', r.do("type: arxiv").read("papers.jsonl")[0], ["id", "url", "metadata"])
    r.replace("type: full_text", "type: full_text\n    allow_networks: 127.0.0.1")
    r.write("in.jsonl", [{"metadata": {"full_text_url": f"{service.url}/paper"}}])
    assert r.do("type: full_text").read()[0]["text"] == "The whole paper."


@page("docs/monitoring.md")
def monitoring(r):
    r.export(HEADRACE_LOG_FORMAT="json")
    r.write("steps.py", "def enrich(doc):\n    raise TimeoutError\n")
    r.write("in.jsonl", [])
    r.job(source=WATCHED, steps=ENRICH)
    log = r.do("--http")
    r.do("curl")
    r.write("in.jsonl", [{"n": n} for n in range(50)])
    ask = "curl --no-fail localhost:8080/readyz"
    r.shows("circuit breaker", wait_for(lambda: "enrich" in (said := r.shell(ask)) and said))
    r.stop()
    line = next(json.loads(line) for line in log.read_text().splitlines() if "Draining" in line)
    r.shows('"level"', line, ["time", "pid"])


@page("docs/opensearch.md")
def opensearch(r):
    server = r.fixture("opensearch")
    r.replace("https://search-1:9200", r.enter(Relay(server.url, certificate(r))).url)
    r.replace("index: papers", f"index: {server.index}")
    r.export(SEARCH_PASSWORD="a-password-for-the-manual")
    r.finish()
    assert len(server.documents()) == len(NOTES)


@page("docs/remote-processors.md")
def remote_processors(r):
    r.copy("examples/remote/keywords.py", "keywords.py")
    job = r.take("type: http")
    r.do("headrace serve")
    r.shows('"answers"', json.loads(r.do("curl")), ["process", "split"])
    # The second address is down, which the step has to bear.
    r.export(PROCESSOR_TOKEN="a-token-for-the-manual")
    assert all("keywords" in note for note in r.follow(job).read())

    r.replace("^python -m mtap", f"{mtap.python()} -m mtap")
    r.write("in.jsonl", [{"text": "abba"}])
    r.shows("letter_counts", r.do("type: mtap").read()[0])
    component = {"name": "mtap-example-processor-python", "address": "127.0.0.1:10101"}
    pipeline = {"events_address": "127.0.0.1:10100", "components": [component]}
    component["params"] = {"do_work": True}
    r.write("pipeline.yml", r.localized(json.dumps(pipeline)))
    assert "42" in r.do("load_pipeline")


@page("docs/repair.md")
def repair(r):
    r.write("steps.py", ENRICHING)
    r.write(
        "in/march.jsonl", [{"id": n, "title": "Rivers" if n > 15 else None} for n in range(600)]
    )
    r.shell("""echo '{"title": "Cut off' >> in/march.jsonl""")
    on_files = {"source": {"type": "file", "path": "in/*.jsonl"}, "steps": ENRICH}
    r.job(**on_files)
    r.shell("headrace run job.yaml")
    r.write("edit", """sed -i 's/"value": *".*"/"value": {"title": "Mended"}/' "$1" """)
    r.export(EDITOR="sh edit")
    r.reach('"Mended"')
    r.shows('"Mended"', r.project.read("fix.jsonl")[0])

    kafka = r.use_kafka("notes")
    topics = on_kafka(kafka, partitions=3)
    time = int(datetime.fromisoformat("2026-03-01T09:00Z").timestamp() * 1000)
    kafka.send([{"id": n} for n in range(2000)], partition=2, timestamp=time)
    r.job(**topics)
    r.shell("headrace run job.yaml --drain")
    r.reach("--file in/march.jsonl")
    r.job(**on_files)
    r.reach("headrace seed")
    r.job(**topics)
    r.write("archive/old.jsonl", NOTES)
    r.shell("gzip archive/old.jsonl")
    r.write("doc.json", NOTES[:1])
    assert "delivered" in r.do("lookup job.yaml doc.json")
    r.reach("import")
    shutil.rmtree(r.folder / ".headrace")
    (r.folder / "out.jsonl").unlink()


@page("docs/rules.md")
def rules(r):
    r.write("in.jsonl", [{"id": 1, "title": "Weirs", "year": "1999", "tags": "A, b"}])
    assert r.do("NotBlank").read()[0]["tags"] == ["a", "b"]
    r.write("pipelines.yml", r.take("# pipelines.yml").text)
    r.write("in.jsonl", [{"id": 1, "paid": "Y"}])
    assert r.do("id: members").read() == [{"id": 1, "paid": True}]
    r.write("in.jsonl", [{"id": 1, "pages": 8, "journal": "Mill News", "note": None}, {"id": 2}])
    assert r.do("my_rules:").read()[0] == {"id": 1, "pages": 8, "journal": "MN"}


@page("docs/runbook.md")
def runbook(r):
    kafka = r.use_kafka("notes")
    topics = on_kafka(kafka) | {"steps": ENRICH}
    kafka.send([*NOTES, {}])
    r.write("steps.py", ENRICHING)
    r.job(**topics)
    r.shell("headrace run job.yaml --http 8080")
    wait_for(kafka.letters)
    r.reach("headrace replay")
    r.stop()
    r.replace(r"^headrace run job\.yaml$", "headrace run job.yaml --drain")

    r.reach(".old")
    kafka.delete(kafka.ledger)
    kafka.send([NOTES[0], {"title": "New"}])
    r.finish()
    assert kafka.read() == [*NOTES, *NOTES, {"title": "New"}]  # The replay, and no other repeat.


@page("docs/search.md")
def search(r):
    r.write("in/notes.jsonl", NOTES)
    r.write("job.yaml", r.take("type: search").text)
    assert jobs.flagged((r.folder / "job.yaml").read_text()) == []
    assert "Weirs" in r.do("headrace search")
    assert "Weirs" in r.do("open_searcher")


@page("docs/sending.md")
def sending(r):
    kafka = r.use_kafka("papers")
    r.write("in/papers.csv", "id,title,year\n7,Leats,1890\n")
    r.finish()
    assert {paper["id"] for paper in kafka.read(f"{kafka.name}.raw")} == {"7", 1, 2, "3"}


@page("docs/steps.md")
def steps(r):
    r.write("steps.py", r.take("def count_words").text)
    assert r.do("call: steps:count_words").read()[0]["words"] == 26
    r.write("tagging.py", r.take("class Tag").text)
    r.write("words.txt", "water fire")
    step = {"call": "tagging:Tag", "params": {"path": "words.txt"}}
    r.job(steps=[step])
    r.shell("headrace run job.yaml")
    assert r.project.read()[0]["tags"] == ["water"]


@page("docs/try.md")
def trying(r):
    r.write("in/notes.jsonl", NOTES)
    r.write("samples.jsonl", r.take('"seen"').text)
    r.write("expected.jsonl", r.take('"outcome"').text)
