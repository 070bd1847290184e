"""`headrace run` into OpenSearch, beside opensearch-py's bulk helpers on the same server.

Each is a process that reads one JSON Lines file of papers and gives every document an id. Times
include its start. The helpers get each line as text, so they encode nothing, and keep no state.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import deque
from hashlib import sha256
from pathlib import Path
from statistics import median

import msgspec
from opensearchpy import OpenSearch, helpers

from benchmarks.report import table
from benchmarks.workload import ROOT, Kind, Workload
from devtools.opensearch import opensearch

_INDEX = "headrace-bench"
_CONTENDERS = ("headrace", "bulk", "parallel_bulk")
# Whether the ids are keys, and whether the index holds every key already.
_CASES = {"New, by content": (False, False), "Updates, by key": (True, True)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.opensearch", description=__doc__)
    parser.add_argument("--documents", type=int, default=40_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--warm-ups", type=int, default=6, help="untimed runs on a new server")
    parser.add_argument("--helper", nargs=4, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.helper:
        _helper(*given.helper)
        return

    rows = []
    with tempfile.TemporaryDirectory() as folder, opensearch(full_speed=True) as url:
        _write(file := Path(folder, "in.jsonl"), given.documents)
        client = OpenSearch(url, timeout=600)
        # Java takes three times the processor for the first run, and whoever came next would pay.
        for _ in range(given.warm_ups):
            _time("bulk", url, file, is_keyed=False)
        for case, (is_keyed, is_filled) in _CASES.items():
            times: dict[str, list[float]] = {name: [] for name in _CONTENDERS}
            # A first run fills the index; then each round starts elsewhere.
            turns = [_CONTENDERS[(n + n // 3) % 3] for n in range(3 * given.rounds)]
            for turn, name in enumerate(["bulk", *turns]):
                if not (turn and is_filled):
                    client.indices.delete(index=_INDEX, ignore_unavailable=True)
                    client.indices.create(index=_INDEX)
                seconds = _time(name, url, file, is_keyed)
                client.indices.refresh(index=_INDEX)
                if client.count(index=_INDEX)["count"] != given.documents:
                    sys.exit(f"{name} left the wrong number of documents")
                client.indices.flush(index=_INDEX)
                times[name] += [seconds] if turn else []
                print(f"{case}: {name} took {seconds:.1f} s", file=sys.stderr, flush=True)
            ours, *theirs = [given.documents / median(each) for each in times.values()]
            rates = [f"{rate:,.0f}" for rate in (ours, *theirs)]
            rows.append([case, *rates, *(f"{ours / rate:.2f}" for rate in theirs)])
        client.indices.delete(index=_INDEX)
    print(table(["Docs/s", *_CONTENDERS, "Against bulk", "Against parallel_bulk"], rows))


def _write(file: Path, count: int) -> None:
    workload = Workload(0, 2 * count + 100)
    distinct = [number for number, kind in enumerate(workload.kinds) if kind is Kind.ORIGINAL]
    with file.open("wb") as lines:
        lines.writelines(workload.value(number) + b"\n" for number in distinct[:count])


def _time(name: str, url: str, file: Path, is_keyed: bool) -> float:
    with tempfile.TemporaryDirectory() as folder:
        job = {
            "name": "bench",
            "source": {"type": "file", "path": str(file)},
            "dedup": {"key": "id"} if is_keyed else {},
            "destinations": [{"type": "opensearch", "url": url, "index": _INDEX}],
        }
        (job_file := Path(folder, "job.yaml")).write_text(json.dumps(job))
        command = [str(Path(sys.executable).with_name("headrace")), "run", str(job_file), "--json"]
        if name != "headrace":
            task = [name, url, str(file), "key" if is_keyed else "content"]
            command = [sys.executable, "-m", "benchmarks.opensearch", "--helper", *task]
        began = time.monotonic()
        # With 100,000 documents, parallel_bulk has hung in shutting its pool down.
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
        seconds = time.monotonic() - began
    if done.returncode or (name == "headrace" and json.loads(done.stdout)["dead_lettered"]):
        sys.exit(f"{name} failed:\n{done.stdout}{done.stderr}")
    return seconds


def _helper(name: str, url: str, file: str, ids: str) -> None:
    def id_of(line: bytes) -> str:
        return msgspec.json.decode(line)["id"] if ids == "key" else sha256(line).hexdigest()[:32]

    client = OpenSearch(url, timeout=600)
    with open(file, "rb") as lines:
        actions = (
            {"_index": _INDEX, "_id": id_of(line), "_source": line[:-1].decode()} for line in lines
        )
        if name == "bulk":
            helpers.bulk(client, actions)
        else:
            deque(helpers.parallel_bulk(client, actions), maxlen=0)


if __name__ == "__main__":
    main()
