"""The input records, derived from the arXiv corpus, and what each should become."""

import gzip
import random
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path
from typing import Any

import msgspec

ROOT = Path(__file__).resolve().parent.parent
CORPUS = ROOT.parent / "shared" / "data" / "arxiv_daily.jsonl.gz"
PARTITIONS = 4
DUPLICATE_SHARE = 0.30
INVALID_SHARE = 0.01

_SEED = 1


class Kind(Enum):
    ORIGINAL = auto()
    DUPLICATE = auto()
    BROKEN_JSON = auto()
    BLANK_TEXT = auto()


class Workload:
    """`warm_up + timed` numbered records. Record n has the id n and goes to partition n % 4.

    Only the plan is kept: a record is rebuilt from its number, to send it or to check it.
    """

    def __init__(self, warm_up: int, timed: int) -> None:
        self.warm_up = warm_up
        self.size = warm_up + timed
        self.kinds: list[Kind] = []
        # For each record, the number of the first record with its title and text.
        self.origins: list[int] = []
        rng = random.Random(_SEED)
        self._papers = _read_papers()
        rng.shuffle(self._papers)
        self._plan(rng)
        self.distinct = self.kinds.count(Kind.ORIGINAL)
        self.invalid = {
            self.value(number)
            for number, kind in enumerate(self.kinds)
            if kind in (Kind.BROKEN_JSON, Kind.BLANK_TEXT)
        }

    def key(self, number: int) -> str:
        return f"{number:010}"

    def value(self, number: int) -> bytes:
        encoded = msgspec.json.encode(self._document(number))
        return encoded[:-20] if self.kinds[number] is Kind.BROKEN_JSON else encoded

    def records(self, numbers: range | None = None) -> Iterator[dict[str, Any]]:
        for n in numbers or range(self.size):
            yield {"value": self.value(n), "key": self.key(n), "partition": n % PARTITIONS}

    def expected(self, number: int) -> dict[str, Any]:
        """A valid record after the step, worked out without it so that it is checked too."""
        document = self._document(number)
        del document["comment"]
        document["title"] = document["title"][1:-1]
        document["primary_category"] = next(iter(document["categories"]), None)
        document["author_count"] = len(document["authors"])
        return document

    def _document(self, number: int) -> dict[str, Any]:
        origin = self.origins[number]
        paper = self._papers[origin % len(self._papers)]
        document = {**paper, "id": self.key(number), "title": f" {paper['title']} ({origin}) "}
        if self.kinds[number] is Kind.BLANK_TEXT:
            document["text"] = " "
        return document

    def _plan(self, rng: random.Random) -> None:
        originals: list[list[int]] = [[] for _ in range(PARTITIONS)]
        for number in range(self.size):
            draw = rng.random()
            # A duplicate copies any earlier original of another partition, however old, so a
            # cache of recent fingerprints is not enough.
            elsewhere = originals[(number + rng.randrange(1, PARTITIONS)) % PARTITIONS]
            if draw < INVALID_SHARE:
                kind = Kind.BROKEN_JSON if draw < INVALID_SHARE / 2 else Kind.BLANK_TEXT
            elif draw < INVALID_SHARE + DUPLICATE_SHARE and elsewhere:
                kind = Kind.DUPLICATE
            else:
                kind = Kind.ORIGINAL
                originals[number % PARTITIONS].append(number)
            self.kinds.append(kind)
            self.origins.append(rng.choice(elsewhere) if kind is Kind.DUPLICATE else number)


def _read_papers() -> list[dict[str, Any]]:
    """The corpus without its own duplicates, which would flatter compression."""
    with gzip.open(CORPUS) as lines:
        papers = {paper["text"]: paper for paper in map(msgspec.json.decode, lines)}
    return [
        {**paper, "title": paper["title"].strip()}
        for paper in papers.values()
        if paper["title"].strip() and paper["text"].strip()
    ]
