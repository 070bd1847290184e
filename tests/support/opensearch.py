"""One OpenSearch server for the whole test run, and one test's index on it."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import psutil
import pytest

import devtools.opensearch
from devtools.kafka.cache import locked
from tests.support.project import wait_for
from tests.support.relay import call

REQUEST_LIMIT = 8 * 1024 * 1024


@pytest.fixture(scope="session")
def opensearch_url(tmp_path_factory):
    """Whichever of xdist's workers asks first starts a keeper, which may outlive that worker."""
    if url := os.environ.get("HEADRACE_OPENSEARCH_URL"):
        return url
    folder, run = tmp_path_factory.getbasetemp(), os.getpid()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder, run = folder.parent, os.getppid()
    said = folder / "opensearch.txt"
    with locked("opensearch-tests"):
        if not said.exists():
            with said.open("w") as file:
                # The shell leaves the keeper behind, so that no worker has to wait for it.
                keeper = [sys.executable, "-m", __name__, str(run)]
                options = {"stdout": file, "stderr": file, "cwd": Path(__file__).parents[2]}
                subprocess.run(["sh", "-c", '"$@" &', "sh", *keeper], check=True, **options)
    wait_for(lambda: "Ready at" in said.read_text() or "Traceback" in said.read_text(), 900)
    assert "Ready at" in said.read_text(), said.read_text()
    return said.read_text().split()[-1]


@pytest.fixture
def opensearch(opensearch_url):
    with OpenSearch(opensearch_url, f"test-{uuid.uuid4().hex[:8]}") as helper:
        yield helper


class OpenSearch:
    def __init__(self, url, index):
        self.url, self.index = url, index

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in self.indexes():
            self.ask("DELETE", f"/{name}")

    def destination(self, **settings):
        return {"type": "opensearch", "url": self.url, "index": self.index, **settings}

    def ask(self, method, path, body=None):
        """A path that does not start with a slash is one below the index."""
        path = path if path.startswith("/") else f"/{self.index}/{path}"
        status, reply = call(self.url, method, path, body)
        assert status < 300, reply
        return json.loads(reply)

    def create(self, mappings=None, **settings):
        """Never refreshed unless a test asks."""
        settings = {"refresh_interval": -1, **settings}
        self.ask("PUT", f"/{self.index}", {"mappings": mappings or {}, "settings": settings})

    def indexes(self):
        """All whose names start with this one's, hidden or closed ones too."""
        return sorted(self.ask("GET", f"/{self.index}*?expand_wildcards=all"))

    def documents(self):
        """Every document, by id."""
        self.ask("POST", "_refresh")
        hits = self.ask("GET", "_search?size=10000")["hits"]["hits"]
        found = {hit["_id"]: hit.get("_source") for hit in hits}
        assert len(found) == len(hits), "an id is on two shards"
        return found


if __name__ == "__main__":
    the_run = psutil.Process(int(sys.argv[1]))
    with devtools.opensearch.node(settings={"http.max_content_length": f"{REQUEST_LIMIT}b"}) as at:
        print("Ready at", at, flush=True)
        the_run.wait()
