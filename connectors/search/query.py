"""The query language: text in, a tree out. The engine never sees the text."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from headrace.connectors.search.tree import Asked, Group, Near, Not, Term, Tree
from headrace.core.search import QueryError
from headrace.core.settings import suggest

MAX_LENGTH = 4096
MAX_DEPTH = 32
_MAX_NEAR_TERMS = 10
_MAX_DISTANCE = 10_000

_TOKENS = r"""
    (?P<open>\() | (?P<close>\)) | (?P<near>NEAR\()
  | (?P<phrase>["“”][^"“”]*["“”]) | (?P<quote>["“”])
  | (?P<AND>&&|AND(?![^\s()"“”])) | (?P<OR>\|\||OR(?![^\s()"“”])) | (?P<NOT>NOT(?![^\s()"“”]))
  | (?P<minus>(?<![^\s(&|])-(?=[\w("“]))
  | (?P<scope>(?<!:)[^\W\d][\w.,-]*:(?=[^\s:/)]))
"""
_OUTSIDE = re.compile(_TOKENS + r'| (?P<word>(?:(?!&&|\|\|)[^\s()"“”])+)', re.VERBOSE)
_IN_NEAR = re.compile(
    _TOKENS + r'| ,\s*(?P<distance>[^\s(),"“”]+)(?=\s*\)) | (?P<word>[^\s(),"“”]+)', re.VERBOSE
)
_LETTER = re.compile(r"[^\W_]")


def parse(text: str, fields: Sequence[str]) -> Asked:
    if len(text) > MAX_LENGTH:
        raise QueryError(f"a query has {MAX_LENGTH:,} characters at most", MAX_LENGTH)
    if broken := re.search("[\ud800-\udfff]", text):
        raise QueryError("this is not UTF-8 text", broken.start(), broken[0])
    tokens = list(_scan(text))
    if tokens[0].kind == "end":
        raise QueryError("the query has no words", 0, text)
    tree = _Parser(tokens, fields).whole()
    is_plain = _is_plain(tokens)
    query = Asked(tree, is_plain)
    if not (query.leaves(negated=False) if is_plain else _can_rank(tree)):
        first = next(token for token in tokens if token.kind in ("NOT", "minus"))
        raise first.error("what only excludes cannot be ranked. Add a word to look for, with AND.")
    return query


class _Token(NamedTuple):
    kind: str
    text: str
    position: int

    def error(self, message: str) -> QueryError:
        return QueryError(message, self.position, self.text)


def _scan(text: str) -> Iterator[_Token]:
    at, is_in_near = 0, False
    while found := (_IN_NEAR if is_in_near else _OUTSIDE).search(text, at):
        kind, at = found.lastgroup or "", found.end()
        token = _Token(kind, found[kind], found.start(kind))
        is_in_near = kind == "near" or (is_in_near and kind != "close")
        if kind == "quote":
            raise token.error("this quote is not closed")
        # Punctuation on its own is passed over, as it is in documents.
        if kind != "word" or _LETTER.search(token.text):
            yield token
    yield _Token("end", "", len(text))


class _Parser:
    def __init__(self, tokens: list[_Token], fields: Sequence[str]) -> None:
        self._tokens, self._at, self._fields = tokens, 0, fields

    def whole(self) -> Tree:
        tree = self._any(0)
        if self._next.kind != "end":
            raise self._next.error("this closes nothing")
        return tree

    @property
    def _next(self) -> _Token:
        return self._tokens[self._at]

    def _take(self, *kinds: str) -> _Token | None:
        if (token := self._next).kind not in kinds:
            return None
        self._at += 1
        return token

    def _any(self, depth: int) -> Tree:
        parts = [self._all(depth)]
        while self._take("OR"):
            parts.append(self._all(depth))
        return Group(False, tuple(parts)) if parts[1:] else parts[0]

    def _all(self, depth: int) -> Tree:
        parts = [self._negation(depth)]
        while self._take("AND") or self._next.kind not in ("OR", "close", "end"):
            parts.append(self._negation(depth))
        return Group(True, tuple(parts)) if parts[1:] else parts[0]

    def _negation(self, depth: int) -> Tree:
        is_negated = False
        while self._take("NOT", "minus"):
            is_negated = not is_negated
        part = self._operand(depth)
        return Not(part) if is_negated else part

    def _operand(self, depth: int) -> Tree:
        if opening := self._take("open"):
            if depth == MAX_DEPTH:
                raise opening.error(f"parentheses nest {MAX_DEPTH} deep at most")
            inner = self._any(depth + 1)
            self._close(opening)
            return inner
        fields: tuple[str, ...] = ()
        if scope := self._take("scope"):
            fields = self._scope(scope)
            if self._next.kind not in ("word", "phrase", "near"):
                raise scope.error("a field goes before a word, a phrase or NEAR, not a group")
        opening = self._take("near")
        return replace(self._near(opening) if opening else self._term(), fields=fields)

    def _close(self, opening: _Token) -> None:
        if not self._take("close"):
            raise opening.error("this parenthesis is not closed")

    def _scope(self, scope: _Token) -> tuple[str, ...]:
        known = {name.lower(): name for name in self._fields} | {f: f for f in self._fields}
        names, at = [], scope.position
        for name in scope.text[:-1].split(","):
            if not (field := known.get(name) or known.get(name.lower())):
                fix = f"{suggest(name, self._fields)} To look for the text itself, quote it."
                raise QueryError(f"{name!r} is not an indexed field. {fix}", at, name)
            names.append(field)
            at += len(name) + 1
        return tuple(dict.fromkeys(names))

    def _near(self, opening: _Token) -> Near:
        terms = []
        while self._next.kind not in ("distance", "close", "end"):
            if self._next.kind not in ("word", "phrase"):
                raise self._next.error("NEAR holds only words and phrases")
            terms.append(self._term())
        distance = 10
        given = self._take("distance")
        if given and (not given.text.isdecimal() or (distance := int(given.text)) > _MAX_DISTANCE):
            raise given.error(f"the distance is a number of words, up to {_MAX_DISTANCE:,}")
        self._close(opening)
        if not 2 <= len(terms) <= _MAX_NEAR_TERMS:
            raise opening.error(f"NEAR takes 2 to {_MAX_NEAR_TERMS} words or phrases")
        return Near(tuple(terms), distance)

    def _term(self) -> Term:
        if not (token := self._take("word", "phrase")):
            if self._next.kind == "end":
                raise self._tokens[self._at - 1].error("a word should follow this")
            raise self._next.error("a word should come before this")
        text = unicodedata.normalize("NFC", token.text)
        if not _LETTER.search(text):
            raise token.error("this has no word to look for")
        if token.kind == "phrase":
            return Term("phrase", text[1:-1])
        return Term("prefix", text.rstrip("*")) if text.endswith("*") else Term("word", text)


def _is_plain(tokens: list[_Token]) -> bool:
    previous = ""
    for kind, text, _ in tokens:
        if previous == "minus":
            if kind not in ("word", "phrase"):
                return False
        elif kind not in ("word", "minus", "open", "close", "end") or text.endswith("*"):
            return False
        previous = kind
    return True


def _can_rank(tree: Tree) -> bool:
    if isinstance(tree, Group):
        return (any if tree.needs_all else all)(map(_can_rank, tree.parts))
    return not isinstance(tree, Not)
