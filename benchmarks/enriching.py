"""`chunk`, `rules`, `http` and the search index on inputs that nothing was tuned to.

Each is timed in this process, from JSON to JSON, beside a bare loop that does the same and checks
nothing. A step is called alone, or in a `Pipeline`, which also checks, copies and times each
document. The index gets a job's batches, beside Tantivy alone with the same two threads. The better
of two rounds counts.
"""

import argparse
import http.client
import random
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import tantivy
from msgspec.json import decode, encode

from benchmarks.report import table
from benchmarks.workload import ROOT
from headrace.connectors.context import Context
from headrace.connectors.destination import Delivery, Index
from headrace.connectors.search.destination import SearchDestination
from headrace.connectors.source import Shape
from headrace.core import Document, Pipeline, Result, codec
from tests.processors.http.servers import serve

Loop = Callable[[list[bytes]], object]
Pair = tuple[Loop, Loop]
"""Headrace's way, and the bare one."""

_RANDOM = random.Random(1)
_VOCABULARY = ["".join(_RANDOM.choices("etaoinshrdlu", k=2 + n % 8)) for n in range(20_000)]
_LATIN = " ".join(_RANDOM.choices(_VOCABULARY, k=900_000))
_CHINESE = "".join(_RANDOM.choices([*map(chr, range(0x4E00, 0x5600)), *"。" * 100], k=1_800_000))
_WORD = re.compile(r"[\u4e00-\u9fff]|[^\s\u4e00-\u9fff]+")
_SPACES = re.compile(r"\s{2,}")
_RULES = {
    "validations": {"field": {"id": {"Range": {"min": 0}}, "text": {"NotBlank": {}}}},
    "transforms": {
        "record": [{"plugin": "concat", "fields": ["id", "title"], "as": "label"}],
        "field": {
            "title": [{"plugin": "trim"}, {"plugin": "case", "to": "upper"}],
            "text": [{"plugin": "replace", "pattern": r"\s{2,}", "with": " "}],
        },
    },
}


def _documents(count: int, text: str, length: int, depth: int = 0) -> list[bytes]:
    nested: dict[str, Any] = {}
    for level in range(depth // 2):
        nested = {"level": level, "inner": [nested]}
    return [
        encode({"id": n, "title": "Weirs", "text": text[at : at + length], **nested})
        for n in range(count)
        for at in [n * length % (len(text) - length)]
    ]


_SHAPES = {
    "100 B": (20_000, _LATIN, 60),
    "100 KB": (100, _LATIN, 100_000),
    "5 MB": (2, _LATIN, 5_000_000),
    "Chinese, 100 KB": (50, _CHINESE, 33_000),
    "Chinese, 5 MB": (1, _CHINESE, 1_660_000),
    "100 levels deep": (3000, _LATIN, 60, 100),
}


@contextmanager
def _step(settings: dict[str, Any], is_alone: bool = False) -> Iterator[Loop]:
    def write(result: Result) -> None:
        assert result.documents, result
        for doc in result.documents:
            codec.encode(doc.data)

    def call_alone(lines: list[bytes]) -> None:
        step = pipeline[0].open()
        for doc in map(Document, map(decode, lines)):
            for each in step(doc) or [doc]:
                encode(each.data)

    def through_pipeline(lines: list[bytes]) -> None:
        pipeline.run_all(map(codec.decode, lines), callback=write)

    with Pipeline(settings) as pipeline:
        yield call_alone if is_alone else through_pipeline


@contextmanager
def _chunk(is_alone: bool) -> Iterator[Pair]:
    def bare(lines: list[bytes]) -> None:
        for data in map(decode, lines):
            text = data["text"]
            words, gap = (text.split(), " ") if text.isascii() else (_WORD.findall(text), "")
            starts = range(0, max(len(words) - 50, 1), 300)
            for index, at in enumerate(starts):
                place = {"id": f"{data['id']}#{index}", "index": index, "count": len(starts)}
                encode({**data, "text": gap.join(words[at : at + 350]), "chunk": place})

    with _step({"type": "chunk"}, is_alone) as ours:
        yield ours, bare


@contextmanager
def _rules(is_alone: bool) -> Iterator[Pair]:
    def bare(lines: list[bytes]) -> None:
        for data in map(decode, lines):
            if data["id"] >= 0 and data["text"]:
                data["label"] = f"{data['id']} {data['title']}"
                data["title"] = data["title"].strip().upper()
                data["text"] = _SPACES.sub(" ", data["text"])
                encode(data)

    with _step({"type": "rules", **_RULES}, is_alone) as ours:
        yield ours, bare


@contextmanager
def _http() -> Iterator[Pair]:
    def bare(lines: list[bytes]) -> None:
        for at in range(0, len(lines), 64):
            documents = [{"data": decode(line)} for line in lines[at : at + 64]]
            body = encode({"version": 1, "documents": documents})
            connection.request("POST", "/", body, {"Content-Type": "application/json"})
            for answer in decode(connection.getresponse().read())["answers"]:
                encode(answer["documents"][0]["data"])

    with (
        serve("benchmarks.pipeline.steps:count_letters", cwd=ROOT) as server,
        closing(http.client.HTTPConnection(urlsplit(server.address).netloc)) as connection,
        _step({"type": "http", "url": server.address}) as ours,
    ):
        yield ours, bare


@contextmanager
def _search() -> Iterator[Pair]:
    def batches(lines: list[bytes]) -> Iterator[list[tuple[int, bytes]]]:
        numbered = list(enumerate(lines))
        return (numbered[at : at + 10_000] for at in range(0, len(lines), 10_000))

    def ours(lines: list[bytes]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            destination, context = SearchDestination(path="i"), Context("b", Path(folder), 1 << 24)
            destination.prepare(context, {}, 1, Shape(1, 1 << 24))
            with closing(destination.open(context, 0)) as index:
                assert isinstance(index, Index)
                for batch in batches(lines):
                    outputs = ((n, [(line, None, None, None, "", n)]) for n, line in batch)
                    index.upsert([Delivery(b"%d" % n, own, None) for n, own in outputs])

    def bare(lines: list[bytes]) -> None:
        schema = tantivy.SchemaBuilder().add_text_field("id", stored=True, tokenizer_name="raw")
        schema = schema.add_text_field("title").add_text_field("text")
        with tempfile.TemporaryDirectory() as folder:
            index = tantivy.Index(schema.add_bytes_field("json", stored=True).build(), folder)
            writer = index.writer(96_000_000, 2)
            for batch in batches(lines):
                for number, line in batch:
                    data = decode(line)
                    text = data["text"] if data["text"].isascii() else " ".join(data["text"])
                    entry = tantivy.Document(id=str(number), title=data["title"], text=text)
                    entry.add_bytes("json", line)
                    writer.delete_documents_by_term("id", str(number))
                    writer.add_document(entry)
                writer.commit()
            writer.wait_merging_threads()

    yield ours, bare


_PARTS: dict[str, Callable[[], AbstractContextManager[Pair]]] = {
    "chunk": partial(_chunk, is_alone=True),
    "chunk-pipeline": partial(_chunk, is_alone=False),
    "rules": partial(_rules, is_alone=True),
    "rules-pipeline": partial(_rules, is_alone=False),
    "http-pipeline": _http,
    "search": _search,
}


def _seconds(loop: Loop, lines: list[bytes]) -> float:
    began = time.perf_counter()
    loop(lines)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.enriching", description=__doc__)
    parser.add_argument("--only", choices=_PARTS, nargs="+", default=list(_PARTS))
    parts = parser.parse_args().only
    inputs = {name: _documents(*shape) for name, shape in _SHAPES.items()}
    rows = [[name] for name in inputs]
    for part in parts:
        with _PARTS[part]() as pair:
            for row, lines in zip(rows, inputs.values(), strict=True):
                rounds = [[_seconds(loop, lines) for loop in pair] for _ in range(2)]
                ours, bare = map(min, zip(*rounds, strict=True))
                row.append(f"{sum(map(len, lines)) / ours / 1e6:,.1f} ({bare / ours:.2f}x)")
    print(table(["MB/s, and against the bare loop", *parts], rows))


if __name__ == "__main__":
    main()
