"""What the benchmarks of reading and writing files share: documents, timing and the table."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

import msgspec
from isal import igzip

from benchmarks.report import table
from benchmarks.usage import Usage
from benchmarks.workload import CORPUS

TARGET = 0.7

Docs = Iterable[dict[str, Any]]


@dataclass(order=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int = 0


def arguments(description: str | None, names: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--megabytes", type=int, default=500, help="of JSON, for each case")
    parser.add_argument("--rounds", type=int, default=1, help="the best of each side counts")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    given = parser.parse_args()
    if not CORPUS.exists():
        sys.exit(f"The documents come from a corpus of arXiv listings. Put it at {CORPUS}.")
    return given


@cache
def _papers() -> list[dict[str, Any]]:
    with igzip.open(CORPUS, "rb") as lines:
        return list(map(msgspec.json.decode, islice(lines, 20_000)))


def papers(change: Callable[[dict[str, Any]], dict[str, Any]] = dict) -> Iterator[dict[str, Any]]:
    """Without end, and all different."""
    changed = cycle(map(change, _papers()))
    return (paper | {"id": str(n)} for n, paper in zip(count(), changed))


def how_many(docs: Docs, megabytes: int) -> int:
    sample = list(islice(docs, 100))
    return megabytes * 10**6 * len(sample) // len(msgspec.json.encode(sample))


@contextmanager
def scratch() -> Iterator[Path]:
    """With a folder `in` for the input."""
    with tempfile.TemporaryDirectory(prefix="headrace-bench-") as name:
        (Path(name) / "in").mkdir()
        yield Path(name)


def time_loop(loop: Callable[[], None]) -> Cost:
    os.sync()
    began, cpu = time.monotonic(), time.process_time()
    loop()
    return Cost(time.monotonic() - began, time.process_time() - cpu)


def start_job(folder: Path, destination: dict[str, Any], **source: Any) -> subprocess.Popen[bytes]:
    job = {
        "name": "files",
        "source": {"type": "file", "path": "in", **source},
        "destinations": [{"type": "file", **destination}],
    }
    (folder / "job.yaml").write_text(json.dumps(job))
    command = [str(Path(sys.executable).with_name("headrace")), "run", "job.yaml", "--json"]
    with (folder / "log").open("wb") as log:
        return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=log)


def time_job(folder: Path, destination: dict[str, Any], delivered: int) -> Cost:
    """`headrace run`, start-up included."""
    os.sync()
    began, before = time.monotonic(), os.times()
    with start_job(folder, destination) as run:
        usage = Usage([run.pid])
        while run.poll() is None:
            usage.cpu_seconds()
            time.sleep(0.01)
        seconds, printed = time.monotonic() - began, run.communicate()[0]
    if run.returncode or json.loads(printed)["delivered"] != delivered:
        sys.exit(f"expected {delivered:,} documents: {printed!r}\n{(folder / 'log').read_text()}")
    return Cost(seconds, sum(os.times()[2:4]) - sum(before[2:4]), usage.peak_anonymous_bytes)


@cache
def start_up() -> Cost:
    with scratch() as folder:
        (folder / "in/empty.jsonl").touch()
        return min(time_job(folder, {"path": "out.jsonl"}, 0) for _ in range(2))


def row(name: str, documents: int, bare: Cost, ours: Cost) -> list[str]:
    seconds = ours.seconds - start_up().seconds
    share = bare.seconds / seconds
    return [
        name,
        *(f"{n:,.0f}" for n in (documents, documents / seconds, documents / bare.seconds)),
        f"{share:.0%}",
        f"{bare.seconds / ours.seconds:.0%}",
        f"{bare.cpu_seconds / (ours.cpu_seconds - start_up().cpu_seconds):.0%}",
        f"{ours.peak_bytes / 1e6:,.0f}",
        "met" if share >= TARGET else "MISSED",
    ]


def show(rows: list[list[str]]) -> None:
    header = ["Case", "Docs", "Docs/s", "Bare loop", "Share", "With start-up", "By CPU", "Peak MB"]
    print(table([*header, f"{TARGET:.0%}"], rows))
    print(f"\nStart-up, which is a run on an empty file, takes {start_up().seconds:.2f} s.")
