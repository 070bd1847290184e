"""A query, as it was understood."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from headrace.core.search import Chip


@dataclass(frozen=True)
class Term:
    kind: Literal["word", "phrase", "prefix"]
    text: str
    fields: tuple[str, ...] = ()


@dataclass(frozen=True)
class Near:
    terms: tuple[Term, ...]
    distance: int
    fields: tuple[str, ...] = ()


@dataclass(frozen=True)
class Not:
    part: "Tree"


@dataclass(frozen=True)
class Group:
    needs_all: bool
    parts: tuple["Tree", ...]


Tree = Term | Near | Not | Group


@dataclass(frozen=True)
class Asked:
    tree: Tree
    is_plain: bool
    """Only words, some perhaps excluded with a minus: a document needs any one of the others."""

    def leaves(self, negated: bool) -> list[Term | Near]:
        return [leaf for leaf, is_negated in _leaves(self.tree, False) if is_negated == negated]

    @property
    def meaning(self) -> str:
        """What the semantic leg embeds: the whole words that are asked for."""
        terms = (term for leaf in self.leaves(negated=False) for term in terms_of(leaf))
        return " ".join(term.text for term in terms if term.kind != "prefix")

    @property
    def chips(self) -> tuple[Chip, ...]:
        return tuple(_chip(leaf, negated) for leaf, negated in _leaves(self.tree, False))


def terms_of(leaf: Term | Near) -> Sequence[Term]:
    return leaf.terms if isinstance(leaf, Near) else [leaf]


def _leaves(tree: Tree, negated: bool) -> Iterator[tuple[Term | Near, bool]]:
    if isinstance(tree, Group):
        for part in tree.parts:
            yield from _leaves(part, negated)
    elif isinstance(tree, Not):
        yield from _leaves(tree.part, not negated)
    else:
        yield tree, negated


def _chip(leaf: Term | Near, negated: bool) -> Chip:
    if isinstance(leaf, Term):
        return Chip(leaf.kind, leaf.text, leaf.fields, negated)
    forms = {"word": "{}", "phrase": '"{}"', "prefix": "{}*"}
    terms = " ".join(forms[term.kind].format(term.text) for term in leaf.terms)
    return Chip("near", f"{terms}, {leaf.distance}", leaf.fields, negated)
