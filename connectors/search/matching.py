"""Turns a query's tree and its filters into the engine's queries, for one state of the index."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import combinations

import tantivy
from tantivy import Filter as WordFilter
from tantivy import Query, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

from headrace.connectors.search import engine, entries
from headrace.connectors.search.engine import all_of, any_of, unscored
from headrace.connectors.search.filters import Filter
from headrace.connectors.search.folder import Manifest
from headrace.connectors.search.tree import Asked, Group, Near, Not, Term, Tree, terms_of

# BM25 gives a word's second occurrence this share of its first, so a second form gets the same.
_FURTHER_FORM = 0.375
_SCORED_COMPLETIONS = 20
_SHOWN_COMPLETIONS = 500
_OTHER_COMPLETION = 0.01
# The engine's English stop words lack these. Being rare in documents, they would weigh much.
_QUESTION_WORDS = [
    "what", "which", "when", "where", "why", "how", "do", "does", "did", "has", "have", "had",
    "been", "were", "could", "should", "would", "must",
]  # fmt: skip

_split = TextAnalyzerBuilder(Tokenizer.simple()).build().analyze

Forms = list[tuple[str, int]]
"""Words of the index, each with the number of entries that have it."""


class Matcher:
    def __init__(self, searcher: tantivy.Searcher, schema: tantivy.Schema, of: Manifest) -> None:
        self._searcher, self._schema, self._manifest = searcher, schema, of
        self._words = partial(engine.words, layout=of.layout)
        self._forms = lru_cache(10_000)(self._find_forms)

    def ranking(self, asked: Asked) -> Query:
        if not asked.is_plain:
            return self._tree(asked.tree)
        return all_of([any_of(map(self._tree, self._wanted(asked)))], self._excluded(asked))

    def bounds(self, asked: Asked, ranking: Query) -> Query:
        """What even a hit of the semantic leg must satisfy."""
        return all_of([], self._excluded(asked)) if asked.is_plain else ranking

    def highlights(self, asked: Asked, number: int) -> Query:
        field, words = engine.text_field(number), set[str]()
        for leaf in self._wanted(asked):
            for term in terms_of(leaf) if number in self._numbers(leaf) else ():
                parts = self._words(term.text)
                if term.kind == "prefix":
                    words.update(dict(self._completions(field, parts.pop(), _SHOWN_COMPLETIONS)))
                elif term is leaf and term.kind == "word" and len(parts) == 1:
                    words.update(dict(self._forms(field, parts[0])))
                words.update(parts)
        return any_of(self._word(field, word) for word in words)

    def filters(self, filters: Mapping[str, Filter]) -> dict[str, Query]:
        return {facet: unscored(self._filter(facet, each)) for facet, each in filters.items()}

    def _filter(self, facet: str, wanted: Filter) -> Query:
        field = engine.tag_field(self._manifest.layout.facets.index(facet))
        values: Sequence[str] = wanted.any_of
        if wanted.has_range:
            values = values or [tag for tag, _ in self._searcher.terms_with_prefix(field, "")]
            values = [value for value in values if wanted.spans(value)]
        needed = [self._among(field, values)] if wanted.any_of or wanted.has_range else []
        return all_of(needed, [self._among(field, wanted.none_of)] if wanted.none_of else [])

    def _wanted(self, asked: Asked) -> list[Term | Near]:
        leaves = asked.leaves(negated=False)
        if not asked.is_plain or len(leaves) == 1:
            return leaves
        # Here water-wheel is two more words, so that it finds water wheels too.
        words, telling = _split(asked.meaning), _without_stop_words(self._manifest.language).analyze
        return [Term("word", word) for word in words if telling(word)] or leaves

    def _excluded(self, asked: Asked) -> Iterable[Query]:
        return map(self._tree, asked.leaves(negated=True))

    def _tree(self, tree: Tree) -> Query:
        if isinstance(tree, Not):
            return all_of([], [self._tree(tree.part)])
        if isinstance(tree, Group) and tree.needs_all:
            needed = (self._tree(part) for part in tree.parts if not isinstance(part, Not))
            return all_of(needed, (self._tree(p.part) for p in tree.parts if isinstance(p, Not)))
        if isinstance(tree, Group):
            return any_of(map(self._tree, tree.parts))
        return any_of(
            Query.boost_query(self._leaf(tree, number), self._manifest.weights[number])
            for number in self._numbers(tree)
        )

    def _numbers(self, leaf: Term | Near) -> list[int]:
        fields = self._manifest.layout.fields
        return [fields.index(field) for field in leaf.fields or fields]

    def _leaf(self, leaf: Term | Near, number: int) -> Query:
        if isinstance(leaf, Near):
            return self._near(leaf, number)
        field, words = engine.text_field(number), self._words(leaf.text)
        if leaf.kind == "word" and len(words) == 1:
            return self._as_one_word(field, self._forms(field, words[0]))
        return self._exactly(field, leaf)

    def _exactly(self, field: str, term: Term) -> Query:
        if not (words := self._words(term.text)):
            return Query.empty_query()
        if term.kind == "prefix":
            return self._starting(field, words)
        if len(words) == 1:
            return self._word(field, words[0])
        return Query.phrase_query(self._schema, field, [*words])

    def _starting(self, field: str, words: list[str]) -> Query:
        *before, start = words
        if before:
            # The engine's own phrase prefix tries only the first 50 completions.
            endings = self._completions(field, start, None)
            return any_of(Query.phrase_query(self._schema, field, [*before, w]) for w, _ in endings)
        pattern = "".join(f"\\x{{{ord(letter):x}}}" for letter in start) + ".*"
        every = Query.regex_query(self._schema, field, pattern)
        common = self._as_one_word(field, self._completions(field, start, _SCORED_COMPLETIONS))
        return any_of([common, Query.const_score_query(every, _OTHER_COMPLETION)])

    def _as_one_word(self, field: str, forms: Forms) -> Query:
        """Scores forms as BM25 would their stem: a rare form of a common word is not rare."""
        if len(forms) < 2:
            return self._word(field, forms[0][0]) if forms else Query.empty_query()
        size = max(self._searcher.num_docs, *(count for _, count in forms))
        # The entries with any of them, if forms fall independently.
        together = size * (1 - math.prod(1 - count / size for _, count in forms))
        weighted = [
            Query.boost_query(self._word(field, word), _idf(together, size) / _idf(count, size))
            for word, count in forms
        ]
        return Query.disjunction_max_query(weighted, _FURTHER_FORM)

    def _find_forms(self, field: str, word: str) -> Forms:
        if self._manifest.language == "none":
            return [(word, self._searcher.doc_freq(field, word))]
        stems = _stemmer(self._manifest.language).analyze
        [stem] = stems(word)
        # A stem's last letters may not be the word's: studi, studies, study.
        start = stem[: max(len(stem) - 2, min(len(stem) - 1, 4), 2)]
        found = self._completions(field, start, None)
        if not word.startswith(start):
            found.append((word, self._searcher.doc_freq(field, word)))
        theirs = stems(" ".join(form for form, _ in found))
        return [form for form, its in zip(found, theirs, strict=True) if its == stem]

    def _completions(self, field: str, start: str, limit: int | None) -> Forms:
        return self._searcher.terms_with_prefix(field, start, limit=limit)

    def _near(self, near: Near, number: int) -> Query:
        """The engine can say how far apart two words are. For more, it only narrows the field."""
        field = engine.text_field(number)
        runs = [(self._words(term.text), term.kind == "prefix") for term in near.terms]
        if not all(words for words, _ in runs):
            return Query.empty_query()
        needed = [self._exactly(field, term) for term in near.terms]
        firsts = {words[0] for words, is_prefix in runs if words[1:] or not is_prefix}
        longest = max(len(words) for words, _ in runs)
        for pair in combinations(firsts, 2):
            slop = near.distance + longest - 1
            orders = (
                Query.phrase_query(self._schema, field, [*o], slop) for o in (pair, pair[::-1])
            )
            needed.append(unscored(any_of(orders)))
        if not (len(runs) == len(firsts) == 2 and longest == 1):
            name, close = self._manifest.layout.fields[number], []
            for _, address in self._searcher.search(
                all_of(needed), self._searcher.num_docs or 1
            ).hits:
                entry = self._searcher.doc(address)
                words = self._words(entries.whole_text(entries.documents_of(entry), name))
                if _are_near(words, runs, near.distance):
                    close.append(entry[engine.ID][0])
            needed.append(unscored(self._among(engine.ID, close)))
        return all_of(needed)

    def _word(self, field: str, word: str) -> Query:
        return Query.term_query(self._schema, field, word, index_option="freq")

    def _among(self, field: str, values: Sequence[str]) -> Query:
        return Query.term_set_query(self._schema, field, values)


def _are_near(words: list[str], runs: list[tuple[list[str], bool]], distance: int) -> bool:
    """Whether at most so many words lie between the first run's end and the last one's start."""
    ends: dict[int, int] = {}
    for start, which in sorted(
        (at, n) for n, run in enumerate(runs) for at in _starts(words, *run)
    ):
        ends[which] = start + len(runs[which][0])
        if len(ends) == len(runs) and start - min(ends.values()) <= distance:
            return True
    return False


def _starts(words: list[str], run: list[str], is_prefix: bool) -> Iterator[int]:
    *before, last = run
    for at, word in enumerate(words[len(before) :]):
        if (word == last or (is_prefix and word.startswith(last))) and (
            words[at : at + len(before)] == before
        ):
            yield at


def _idf(count: float, size: int) -> float:
    return math.log(1 + (size - count + 0.5) / (count + 0.5))


@cache
def _stemmer(language: str) -> TextAnalyzer:
    return TextAnalyzerBuilder(Tokenizer.whitespace()).filter(WordFilter.stemmer(language)).build()


@cache
def _without_stop_words(language: str) -> TextAnalyzer:
    lowered = TextAnalyzerBuilder(Tokenizer.simple()).filter(WordFilter.lowercase())
    if language != "none":
        lowered = lowered.filter(WordFilter.stopword(language))
    if language == "english":
        lowered = lowered.filter(WordFilter.custom_stopword(_QUESTION_WORDS))
    return lowered.build()
