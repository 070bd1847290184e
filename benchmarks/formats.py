"""`headrace run` on each file format, beside a bare loop that only parses, hashes and writes.

The loop streams with the usual library of each format. It remembers nothing and syncs nothing.
Exits with 1 if outputs differ. `at-rest` is a second run over many files, and watching them.
"""

import csv
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from hashlib import file_digest, sha256
from itertools import islice
from pathlib import Path
from typing import Any

import ijson
import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from isal import igzip

from benchmarks import file_jobs
from benchmarks.file_jobs import Docs
from benchmarks.usage import Usage

_MOST_FILES = 100_000
_MOST_DOCUMENTS_PER_MEGABYTE = 3000
_OUTPUT = {"path": "out.jsonl"}
_KANA = {code: 0x3041 + code % 83 for code in range(ord("A"), ord("z") + 1)}

encode, decode = msgspec.json.encode, msgspec.json.decode


def _write_lines(path: Path, docs: Docs) -> None:
    with (igzip.open if path.suffix == ".gz" else open)(path, "wb") as file:
        file.writelines(encode(doc) + b"\n" for doc in docs)


def _read_lines(path: Path) -> Docs:
    with (igzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        yield from map(decode, file)


def _write_array(path: Path, docs: Docs) -> None:
    with path.open("wb") as file:
        file.writelines((b",\n" if n else b"[") + encode(doc) for n, doc in enumerate(docs))
        file.write(b"]")


def _read_array(path: Path) -> Docs:
    with path.open("rb") as file:
        yield from ijson.items(file, "item")


def _write_table(path: Path, docs: Docs) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for number, doc in enumerate(docs):
            writer.writerows([doc.values()] if number else [doc.keys(), doc.values()])


def _read_table(path: Path) -> Docs:
    with path.open(encoding="utf-8", newline="") as file:
        yield from csv.DictReader(file)


def _write_parquet(path: Path, docs: Docs) -> None:
    groups = map(pa.Table.from_pylist, _groups(docs, 50_000))
    with pq.ParquetWriter(path, (first := next(groups)).schema) as writer:
        writer.write_table(first)
        for group in groups:
            writer.write_table(group)


def _read_parquet(path: Path) -> Docs:
    for batch in pq.ParquetFile(path, pre_buffer=False).iter_batches(1000, use_threads=False):
        yield from batch.to_pylist()


def _write_text(path: Path, docs: Docs) -> None:
    path.write_bytes("".join(f"{doc['id']} {doc['text']}" for doc in docs).encode())


def _read_text(path: Path) -> Docs:
    return [{"path": f"in/{path.name}", "title": None, "text": path.read_text("utf-8")}]


def _flat(paper: dict[str, Any]) -> dict[str, Any]:
    """So that every format holds the same."""
    return {key: "; ".join(v) if isinstance(v, list) else v or "" for key, v in paper.items()}


def _small(paper: dict[str, Any]) -> dict[str, Any]:
    """About 100 bytes."""
    return {"id": "", "title": paper["title"][:30], "text": paper["text"][:30]}


def _large(paper: dict[str, Any]) -> dict[str, Any]:
    """About 100 KB, in paragraphs."""
    return _flat(paper) | {"text": f"{paper['text']}\n" * (100_000 // (len(paper["text"]) + 1))}


def _kana(paper: dict[str, Any]) -> dict[str, Any]:
    return {key: text[:400].translate(_KANA) for key, text in _flat(paper).items()}


@dataclass(frozen=True)
class _Case:
    extension: str
    write: Callable[[Path, Docs], None]
    read: Callable[[Path], Docs]
    shape: Callable[[dict[str, Any]], dict[str, Any]] = _flat
    each: int | None = None
    """Documents in a file, if there are many files."""


_CASES = {
    "jsonl": _Case("jsonl", _write_lines, _read_lines),
    "jsonl.gz": _Case("jsonl.gz", _write_lines, _read_lines),
    "json": _Case("json", _write_array, _read_array),
    "json-small": _Case("json", _write_array, _read_array, _small),
    "json-large": _Case("json", _write_array, _read_array, _large),
    "json-kana": _Case("json", _write_array, _read_array, _kana),
    "csv": _Case("csv", _write_table, _read_table),
    "csv-small": _Case("csv", _write_table, _read_table, _small),
    "csv-large": _Case("csv", _write_table, _read_table, _large),
    "csv-kana": _Case("csv", _write_table, _read_table, _kana),
    "parquet": _Case("parquet", _write_parquet, _read_parquet),
    "jsonl-files": _Case("jsonl", _write_lines, _read_lines, each=5),
    "text-files": _Case("txt", _write_text, _read_text, each=1),
}


def main() -> None:
    given = file_jobs.arguments(__doc__, [*_CASES, "at-rest"])
    csv.field_size_limit(10**6)
    if names := [name for name in given.only if name in _CASES]:
        file_jobs.show([_compare(name, given.megabytes, given.rounds) for name in names])
    if "at-rest" in given.only:
        with file_jobs.scratch() as folder:
            _at_rest(folder, _write_input(_CASES["text-files"], folder, given.megabytes))


def _write_input(case: _Case, folder: Path, megabytes: int) -> int:
    count = file_jobs.how_many(file_jobs.papers(case.shape), megabytes)
    most = _MOST_FILES * case.each if case.each else _MOST_DOCUMENTS_PER_MEGABYTE * megabytes
    docs = islice(file_jobs.papers(case.shape), count := min(count, most))
    for number, group in enumerate(_groups(docs, case.each) if case.each else [docs]):
        case.write(folder / f"in/{number:06}.{case.extension}", group)
    return count


def _compare(name: str, megabytes: int, rounds: int) -> list[str]:
    case, loops, jobs = _CASES[name], [], []
    with file_jobs.scratch() as folder:
        count = _write_input(case, folder, megabytes)
        for _ in range(rounds):
            shutil.rmtree(folder / ".headrace", ignore_errors=True)
            loops.append(file_jobs.time_loop(lambda: _bare_loop(case, folder)))
            expected = _digest(folder / "out.jsonl")
            (folder / "out.jsonl").unlink()
            jobs.append(file_jobs.time_job(folder, _OUTPUT, count))
            if _digest(folder / "out.jsonl") != expected:
                sys.exit(f"{name}: the outputs differ")
    return file_jobs.row(name, count, min(loops), min(jobs))


def _at_rest(folder: Path, files: int) -> None:
    def look() -> None:
        for entry in os.scandir(folder / "in"):
            entry.stat()

    file_jobs.time_job(folder, _OUTPUT, files)
    again = file_jobs.time_job(folder, _OUTPUT, 0).seconds - file_jobs.start_up().seconds
    bare = file_jobs.time_loop(look).seconds
    print(f"A second run on {files:,} files: {again:.2f} s. Only their `stat`: {bare:.2f} s.")
    with file_jobs.start_job(folder, _OUTPUT, watch=True) as run:
        time.sleep(4 + 2 * (again + file_jobs.start_up().seconds))  # Past its first look.
        usage, seconds = Usage([run.pid]), 1 + files / 4000
        before = usage.cpu_seconds()
        time.sleep(seconds)
        share = (usage.cpu_seconds() - before) / seconds
        run.terminate()
        run.communicate()
    print(f"Watching them for {seconds:.0f} s: {share:.1%} of a core.")


def _groups(docs: Docs, size: int) -> Iterator[list[dict[str, Any]]]:
    rest = iter(docs)
    return iter(lambda: list(islice(rest, size)), [])


def _bare_loop(case: _Case, folder: Path) -> None:
    canonical = msgspec.json.Encoder(order="sorted").encode
    with (folder / "out.jsonl").open("wb") as out:
        for name in sorted(os.listdir(folder / "in")):
            for doc in case.read(folder / "in" / name):
                sha256(canonical(doc)).digest()
                out.write(encode(doc) + b"\n")


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return file_digest(file, "sha256").digest()


if __name__ == "__main__":
    main()
