"""Makes a hit of an entry. Of a record in chunks, it shows the one that fits best."""

from collections.abc import Mapping
from functools import cache

from tantivy import Query, SnippetGenerator

from headrace.connectors.search import engine, entries, snippets
from headrace.connectors.search.snippets import Snipper
from headrace.connectors.search.tree import Asked
from headrace.connectors.search.vectors import Matrix, unit
from headrace.connectors.search.view import Place, Ranking, View
from headrace.core.search import Hit


class HitMaker:
    def __init__(
        self,
        view: View,
        asked: Asked | None,
        legs: Mapping[str, Ranking],
        vector: Matrix | None,
        shows_vectors: bool,
    ) -> None:
        self._view, self._legs = view, legs
        self._vector, self._shows_vectors = vector, shows_vectors

        def generator(number: int) -> SnippetGenerator:
            wanted = view.matcher.highlights(asked, number) if asked else Query.empty_query()
            field = engine.text_field(number)
            made = SnippetGenerator.create(view.searcher, wanted, view.schema, field)
            made.set_max_num_chars(snippets.CHARACTERS)
            return made

        self._snipper = Snipper(view.manifest.layout, cache(generator))

    def hit(self, place: Place, score: float) -> Hit:
        entry = self._view.entry(place)
        legs = tuple(leg for leg, found in self._legs.items() if place in found)
        datas = entries.documents_of(entry)
        shown = list(map(self._snipper.snip, datas))
        matrix, best = None, 0
        if self._shows_vectors or (datas[1:] and "semantic" in legs):
            matrix = self._view.table.get(entry[engine.VECTORS][0])
        if datas[1:]:
            fits = [snippets.fit(each) if "lexical" in legs else (0, 0) for each in shown]
            cosines = [0.0] * len(datas)
            if matrix is not None and self._vector is not None and "semantic" in legs:
                cosines = (unit(matrix) @ self._vector).tolist()
            best = max(range(len(datas)), key=lambda n: (fits[n][0], cosines[n], fits[n][1]))
        if self._shows_vectors and matrix is not None and matrix[best].any():
            datas[best][self._view.manifest.vector] = matrix[best].tolist()
        return Hit(entry[engine.ID][0], score, legs, shown[best], datas[best])
