import json
import re

from tests.examples.on_kafka import run_example
from tests.support.opensearch import OpenSearch


def test_the_index_follows_the_crawl(kafka, opensearch_url, monkeypatch):
    monkeypatch.setenv("OPENSEARCH_URL", opensearch_url)
    with OpenSearch(opensearch_url, kafka.name) as index:
        first, second = run_example("crawler", kafka).split("crawl.py second")
        chunks = {doc["chunk"]["id"].rpartition("/")[2]: doc for doc in index.documents().values()}

    before = re.findall(r"^https://example.org/(\S+)", first, re.MULTILINE)
    assert sorted(chunks) == ["turbines#0", "turbines#1", "visit#0", "weirs#0"]
    assert set(before) - set(chunks) == {"eels#0", "weirs#1", "weirs#2"}
    assert chunks["visit#0"]["text"] == "The mill is open daily from ten."
    # A duplicate reaches no step, so the unchanged page is still the one that was fetched first.
    counts = json.loads(re.search(r"^\{.*", second, re.MULTILINE)[0])
    assert (counts["read"], counts["delivered"], counts["duplicate"]) == (5, 4, 1)
    assert chunks["turbines#0"]["fetched_at"] < chunks["weirs#0"]["fetched_at"]
    assert "Nearest: https://example.org/weirs#1 " in first
    assert "Nearest: https://example.org/turbines#1 " in second
