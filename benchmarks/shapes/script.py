"""In a script, on JSON that is in memory. Each loop does only what its Headrace does."""

import marshal
import time
from collections.abc import Callable, Iterator
from hashlib import sha256
from typing import Any

import msgspec

from benchmarks.shapes.inputs import Shape, Timed
from benchmarks.shapes.step import process, step
from headrace.core import Pipeline
from headrace.operators import Guard

_Docs = Iterator[dict[str, Any]]


def guard(shape: Shape) -> tuple[Timed, Timed]:
    def ours(docs: _Docs) -> int:
        with Guard(dedup=shape.dedup) as guarded:
            return sum(1 for _ in guarded.iter(docs))

    def bare(docs: _Docs) -> int:
        canonical = msgspec.json.Encoder(order="sorted").encode
        by_key, seen, count = shape.by_key, {}, 0
        for data in docs:
            content = sha256(canonical(data)).digest()
            if seen.get(name := data["id"] if by_key else content) != content:
                seen[name] = content
                count += 1
        return count

    return _compare(shape, ours, bare)


def pipeline(shape: Shape) -> tuple[Timed, Timed]:
    def ours(docs: _Docs) -> int:
        return Pipeline(step).run_all(docs).counts.delivered

    def bare(docs: _Docs) -> int:
        count, failed = 0, []
        for data in docs:
            try:
                process(marshal.loads(marshal.dumps(data)))  # Steps work on a copy.
            except ValueError as error:
                failed.append((data, error))
            else:
                count += 1
        return count

    return _compare(shape, ours, bare)


def _compare(shape: Shape, *loops: Callable[[_Docs], int]) -> tuple[Timed, Timed]:
    values = list(map(shape.value, range(shape.count // 4)))
    results = []
    for loop in loops:
        began = time.monotonic()
        count = loop(map(msgspec.json.decode, values))
        results.append(Timed(len(values) / (time.monotonic() - began), count))
    return tuple(results)
