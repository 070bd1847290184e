"""Lists the chunks in the index, and the one that is nearest to a question."""

import json
import os
import sys
from urllib.request import Request, urlopen

from headrace.dataflows import Job

SERVER = os.environ.get("OPENSEARCH_URL", "http://127.0.0.1:9200")
INDEX = os.environ.get("JOB", "crawler")


def post(path, body=None):
    data, headers = body and json.dumps(body).encode(), {"Content-Type": "application/json"}
    with urlopen(Request(f"{SERVER}/{INDEX}/{path}", data, headers, method="POST")) as reply:
        return json.load(reply)


def chunks(query, size):
    hits = post("_search", {"query": query, "size": size})["hits"]["hits"]
    return [f"{hit['_source']['chunk']['id']} {hit['_source']['text'][:32]}" for hit in hits]


post("_refresh")
print(*sorted(chunks({"match_all": {}}, 100)), sep="\n")

# A question must be embedded by the model that embedded the chunks.
embedder = Job.from_yaml("job.yaml").steps[-1].embedder()
[vector] = embedder.embed([sys.argv[1]], query=True).tolist()
print("Nearest:", *chunks({"knn": {"embedding": {"vector": vector, "k": 1}}}, 1))
