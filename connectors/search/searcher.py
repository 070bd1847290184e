"""Searches an index, whether or not its job is writing to it."""

import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from tantivy import Query

from headrace.connectors.search import engine, folder, graph
from headrace.connectors.search import filters as filtering
from headrace.connectors.search import query as language
from headrace.connectors.search.engine import all_of
from headrace.connectors.search.fusion import Fusion, fuse
from headrace.connectors.search.hits import HitMaker
from headrace.connectors.search.tree import Asked
from headrace.connectors.search.vectors import Matrix
from headrace.connectors.search.view import View
from headrace.core import secrets
from headrace.core.search import (
    Facet,
    Gap,
    Mode,
    QueryError,
    SearchResult,
    SemanticError,
    StoreError,
)
from headrace.core.settings import suggest

MAX_LIMIT = 10_000
_CANDIDATES = 500

Embed = Callable[[str], ArrayLike]


@dataclass
class _Meaning:
    """The semantic leg's vector, or why it has none."""

    vector: Matrix | None = None
    skipped: str | None = None
    degraded: str | None = None


class Searcher:
    """Keep one for many searches: each sees the latest commit. Threads take turns at it.

    `embed` gives a query's vector, by the model that made those of the documents.
    """

    def __init__(self, path: str | os.PathLike[str], embed: Embed | None = None) -> None:
        self._path, self._embed = Path(path).absolute(), embed
        self._view: View | None = None
        self._turn = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._turn:
            self._forget()

    def search(
        self,
        query: str,
        *,
        mode: Mode = "hybrid",
        limit: int = 20,
        filters: Sequence[str] = (),
        facets: Sequence[str] | None = None,
        facet_limit: int = 10,
        related: str | None = None,
        fusion: Fusion = "rank",
        semantic_weight: float = 1,
        vectors: bool = False,
    ) -> SearchResult:
        """Raises QueryError for a mistake in the request, and StoreError."""
        began = time.perf_counter()
        _check(mode, fusion, semantic_weight, limit=limit, facet_limit=facet_limit)
        with self._turn, folder.faults(self._path):
            view = self._current()
            layout, matcher = view.manifest.layout, view.matcher
            wanted = filtering.parse(_listed(filters), layout.facets)
            counted = layout.facets if facets is None else _listed(facets)
            for facet in counted:
                filtering.require_facet(facet, layout.facets)
            is_browsing = not query.strip() and (wanted or related is not None)
            asked = None if is_browsing else language.parse(query, layout.fields)

            narrowing = matcher.filters(wanted)
            ranking = matcher.ranking(asked) if asked else all_of([])
            meaning = _Meaning() if mode == "lexical" else self._meaning(view, asked)
            if mode == "semantic" and meaning.vector is None and meaning.degraded:
                raise SemanticError(meaning.degraded)
            count = limit if meaning.vector is None else max(limit, _CANDIDATES)
            ranked, total = view.best(all_of([ranking, *narrowing.values()]), count)
            legs = {"lexical": ranked}
            if asked and meaning.vector is not None:
                within = all_of([matcher.bounds(asked, ranking), *narrowing.values()])
                legs["semantic"] = ranked = view.nearest(meaning.vector, within, count)
                if others := sorted(view.space.widths - {len(meaning.vector)}):
                    meaning.degraded = _other_model(len(meaning.vector), others)
                if mode == "semantic":
                    del legs["lexical"]
                else:
                    ranked = fuse([(legs["lexical"], 1), (ranked, semantic_weight)], fusion)

            maker = HitMaker(view, asked, legs, meaning.vector, vectors)
            hits = [maker.hit(place, score) for place, score in islice(ranked.items(), limit)]
            return SearchResult(
                query=query,
                mode=mode,
                chips=asked.chips if asked else (),
                hits=tuple(sorted(hits, key=lambda hit: (-hit.score, hit.id))),
                graph=None
                if related is None
                else graph.around(view, related, all_of(narrowing.values())),
                facets=tuple(_facet(view, f, ranking, narrowing, facet_limit) for f in counted),
                total_matched=total,
                degraded=(Gap("semantic", meaning.degraded),) if meaning.degraded else (),
                skipped=(Gap("semantic", meaning.skipped),) if meaning.skipped else (),
                elapsed_ms=round((time.perf_counter() - began) * 1000, 2),
            )

    def _current(self) -> View:
        while True:
            if not (manifest := folder.read(self._path)):
                raise StoreError(f"there is no search index in {self._path} yet. Run its job.")
            try:
                if not self._view or self._view.manifest != manifest:
                    self._forget()
                    self._view = View(self._path, manifest)
                self._view.refresh()
                return self._view
            except Exception:
                # Unless the index was replaced just then.
                if folder.read(self._path) == manifest:
                    raise

    def _forget(self) -> None:
        if view := self._view:
            self._view = None
            view.close()

    def _meaning(self, view: View, asked: Asked | None) -> _Meaning:
        if not view.has_vectors:
            field = view.manifest.vector
            return _Meaning(skipped=f"no document has a vector in `{field}`. Add an `embed` step.")
        if not self._embed:
            return _Meaning(
                skipped="there is no model for the query. Add an `embed` step, or `query_model`."
            )
        if not (asked and asked.meaning):
            return _Meaning(skipped="the query has no whole word.")
        try:
            return _Meaning(np.asarray(self._embed(asked.meaning), np.float32).ravel())
        except Exception as error:
            why = secrets.redact(str(error) or type(error).__name__)
            return _Meaning(degraded=f"the query could not be embedded: {why}")


def _facet(view: View, facet: str, query: Query, filters: Mapping[str, Query], most: int) -> Facet:
    field = engine.tag_field(view.manifest.layout.facets.index(facet))
    within = all_of([query, *(each for name, each in filters.items() if name != facet)])
    counts = view.searcher.terms_with_prefix(field, "", within, most)
    return Facet(facet, tuple((value, count) for value, count in counts if count))


def _other_model(width: int, others: list[int]) -> str:
    return (
        f"the query's vector has {width} numbers, so documents whose vectors have "
        f"{' or '.join(map(str, others))} were left out. Replay them with the same model."
    )


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _check(mode: str, fusion: str, semantic_weight: float, **limits: int) -> None:
    for name, given, valid in (("mode", mode, Mode), ("fusion", fusion, Fusion)):
        if given not in get_args(valid):
            raise QueryError(f"{given!r} is not a {name}. {suggest(given, get_args(valid))}")
    for name, limit in limits.items():
        if not 1 <= limit <= MAX_LIMIT:
            raise QueryError(f"the {name.replace('_', ' ')} should be 1 to {MAX_LIMIT:,}")
    if not 0 < semantic_weight <= 1000:
        raise QueryError("the semantic weight should be above 0, and 1,000 at most")
