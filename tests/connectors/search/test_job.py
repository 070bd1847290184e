"""Whole jobs, and the command."""

import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from typer.testing import CliRunner

import headrace.dataflows as dataflows
from headrace.cli.main import app
from headrace.dataflows.search import open_searcher
from tests.support.project import HEADRACE

ROOT = Path(__file__).parents[3]
INDEX = {"type": "search", "path": "index"}


class Embeddings(BaseHTTPRequestHandler):
    """Knows that a turbine is much like a wheel."""

    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        vectors = [[float("wheel" in text or "turbine" in text), 0.1] for text in texts]
        data = [{"index": n, "embedding": vector} for n, vector in enumerate(vectors)]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"data": data}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), Embeddings) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def test_steps_give_semantic_search_with_no_more_settings(project, endpoint):
    steps = [
        {"type": "chunk", "size": 3, "overlap": 0},
        {"type": "embed", "url": endpoint, "model": "m", "into": "meaning"},
    ]
    project.write(
        [{"id": n, "text": "an old text"} for n in range(20)]
        + [{"id": 7, "text": "the mill has a new turbine"}]
    )
    project.job(dedup={"key": "id"}, steps=steps, destinations=[INDEX])
    assert project.run("--workers", 2) == {"delivered": 21}
    found = json.loads(project.headrace("search", project.file, "wheel", "--json").stdout)
    assert (len(found["hits"]), found["skipped"], found["degraded"]) == (20, [], [])
    data = found["hits"][0]["data"]
    assert (data["id"], data["text"], "meaning" in data) == (7, "a new turbine", False)


def test_a_step_that_changes_the_key_field_does_not_change_the_id(project):
    project.write([{"id": "a", "text": "old mill"}, {"id": "a", "text": "new mill"}])
    rename = {"type": "rules", "transforms": {"field": {"id": [{"plugin": "case", "to": "upper"}]}}}
    project.job(dedup={"key": "id"}, steps=[rename], destinations=[INDEX]).run()
    with open_searcher(dataflows.Job.from_yaml(project.file)) as searcher:
        [hit] = searcher.search("mill").hits
    assert (hit.id, hit.data) == ("a", {"id": "A", "text": "new mill"})


def test_a_dataset_drops_what_its_source_has_dropped(project):
    job = dataflows.Job.from_yaml(project.job(mode="snapshot", destinations=[INDEX]).file)
    with open_searcher(job) as searcher:
        for text in ("first mill", "second mill"):
            project.write([{"text": text}])
            dataflows.run(job)
            assert [hit.data for hit in searcher.search("mill").hits] == [{"text": text}]


def test_the_command_tells_a_mistake_from_a_fault(project, shelf, monkeypatch):
    monkeypatch.setattr("headrace.core.logs.start", lambda: None)

    def search(*arguments, status):
        done = CliRunner().invoke(app, ["search", str(project.file), *arguments])
        assert done.exit_code == status, done.output
        return done

    project.job()
    assert "has no search index" in search("mill", status=2).stderr
    project.job(destinations=[INDEX])
    assert "no search index in" in search("mill", status=1).stderr
    shelf().put(a="a mill\x1b[2J")
    done = search("mill", "--related", "a", status=0)
    assert r"1. a mill\u001b[2J" in done.stdout
    assert "Related to a: 0 documents" in done.stdout
    assert "semantic leg was skipped" in done.stderr
    done = search("mill AND", "--json", status=2)
    assert done.stderr.endswith("  mill AND\n       ^^^\n")
    assert json.loads(done.stdout)["error"]["position"] == 5


def test_the_example():
    path = f"{Path(HEADRACE).parent}:{os.environ['PATH']}"
    script = ROOT / "examples" / "search" / "run"
    printed = subprocess.check_output([script], env={**os.environ, "PATH": path}, text=True)
    assert re.search(r"duplicate +2", printed)
    assert re.findall(r"\d\. Efficiency.*", printed) == ["1. Efficiency of overshot water wheels"]
    assert "Eels" not in printed


def test_the_manuals_python(project, shelf, monkeypatch, capsys):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/search.md").read_text(), re.DOTALL)
    project.job(destinations=[INDEX])
    shelf(facets="year").put(a={"title": "Water wheels", "year": 2024})
    monkeypatch.chdir(project.folder)
    exec(code)
    assert "Water wheels" in capsys.readouterr().out
