"""`headrace run` into each file format, beside a bare loop that only parses, hashes and writes.

Both read the same JSON Lines. The loop keeps its hashes in a set, and syncs nothing.
"""

import csv
import shutil
from collections.abc import Iterator
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import file_jobs

DESTINATIONS: dict[str, dict[str, Any]] = {
    "jsonl": {"path": "out/out.jsonl"},
    "rotated": {"path": "out/out.jsonl", "rotate": {"size": "100MB"}},
    "json": {"path": "out/out.json"},
    "csv": {"path": "out/out.csv"},
    "parquet": {"path": "out/out.parquet"},
}
encode = msgspec.json.encode


def main() -> None:
    given = file_jobs.arguments(__doc__, list(DESTINATIONS))
    count = file_jobs.how_many(file_jobs.papers(), given.megabytes)
    with file_jobs.scratch() as folder:
        with (folder / "in/in.jsonl").open("wb") as file:
            file.writelines(encode(doc) + b"\n" for doc in islice(file_jobs.papers(), count))
        file_jobs.show([_compare(name, folder, count, given.rounds) for name in given.only])


def _compare(name: str, folder: Path, count: int, rounds: int) -> list[str]:
    destination, loops, jobs = DESTINATIONS[name], [], []
    source, target = folder / "in/in.jsonl", folder / destination["path"]
    for _ in range(rounds):
        target.parent.mkdir()
        loops.append(file_jobs.time_loop(lambda: _bare_loop(source, target)))
        target.unlink()
        jobs.append(file_jobs.time_job(folder, destination, count))
        for made in (target.parent, folder / ".headrace"):
            shutil.rmtree(made)
    return file_jobs.row(name, count, min(loops), min(jobs))


def _distinct(source: Path) -> Iterator[tuple[bytes, dict[str, Any]]]:
    decode, canonical = msgspec.json.Decoder().decode, msgspec.json.Encoder(order="sorted").encode
    seen = set()
    with source.open("rb", buffering=1 << 20) as lines:
        for line in lines:
            digest = sha256(canonical(doc := decode(line))).digest()[:16]
            if digest not in seen:
                seen.add(digest)
                yield line, doc


def _bare_loop(source: Path, target: Path) -> None:
    records = _distinct(source)
    if target.suffix == ".parquet":
        table = pa.Table.from_pylist([doc for _, doc in islice(records, 10_000)])
        with pq.ParquetWriter(target, table.schema) as writer:
            while table.num_rows:
                writer.write_table(table)
                docs = [doc for _, doc in islice(records, 10_000)]
                table = pa.Table.from_pylist(docs, table.schema)
    elif target.suffix == ".csv":
        with target.open("w", newline="", encoding="utf-8") as text:
            csv.writer(text).writerows(
                [encode(v).decode() if type(v) is list else v for v in doc.values()]
                for _, doc in records
            )
    else:
        with target.open("wb", buffering=1 << 20) as file:
            if target.suffix == ".json":
                file.writelines((b"," if n else b"[") + line for n, (line, _) in enumerate(records))
                file.write(b"]")
            else:
                file.writelines(line for line, _ in records)


if __name__ == "__main__":
    main()
