"""What a claim is, and whether the text has the quote that it rests on."""

import re
from typing import Any, NamedTuple

from headrace.core.writing_systems import UNSPACED
from headrace.processors.llm.replies import Shape, excerpt

SYSTEM = (
    "List the claims that the document makes, or none if it makes none. As each one's `quote`, "
    "copy the passage that states it, word for word and with nothing left out."
)

_WORDS = {"type": "string", "minLength": 1}
_CLAIM = {
    "type": "object",
    "properties": {
        "quote": _WORDS,
        "kind": {"enum": ["assertion", "measurement"]},
        "subject": _WORDS,
        "predicate": _WORDS,
        "object": {"type": ["string", "null"], "description": "Needed for an assertion"},
        "quantity": {
            "type": ["object", "null"],
            "description": "Needed for a measurement",
            "properties": {
                "verbatim": _WORDS | {"description": "As it stands in the quote"},
                "value": {"type": ["number", "null"]},
                "unit": {"type": ["string", "null"]},
                "qualifier": {"type": ["string", "null"]},
                "uncertainty": {"type": ["number", "null"]},
            },
            "required": ["verbatim"],
        },
        "polarity": {"enum": [-1, 0, 1], "description": "-1 if it is denied, 1 if affirmed"},
        "modality": {"enum": ["asserted", "hedged", "speculative"]},
        "statistics": {"type": ["string", "null"]},
        "context": {"type": ["string", "null"]},
        "confidence": {"type": "number", "minimum": 0, "maximum": 1},
    },
    "required": ["quote", "kind", "subject", "predicate"],
}
# One short word is found in any text, and shows nothing.
_SHORTEST_QUOTE = 8
_ALIKE = ("'\u2018\u2019\"\u201c\u201d", "-\u2010\u2011\u2012\u2013\u2014\u2212")
_SPELLINGS = {mark: f"[{re.escape(marks)}]" for marks in _ALIKE for mark in marks}
_LETTER = rf"[^\W{UNSPACED}]"
_SENTENCE_END = re.compile(r"""[.!?]["')\u201d]*(?=\s+[^\sa-z])|[\u3002\uff01\uff1f]|(?=\n\s*\n)""")
_SENTENCE_REACH = 1000


class Rejected(NamedTuple):
    reason: str
    detail: str


class Judge:
    def __init__(self, schema: dict[str, Any] | None) -> None:
        """`schema` is of one claim, in place of the usual one."""
        self._is_usual = schema is None
        schema = schema or _CLAIM
        self._shape = Shape(schema)
        self.reply_schema = {
            "type": "object",
            "properties": {"claims": {"type": "array", "items": schema}},
            "required": ["claims"],
            # References within the claim's schema now start at this one.
            **{key: schema[key] for key in ("$defs", "definitions") if key in schema},
        }

    def __call__(self, claim: object, text: str) -> dict[str, Any] | Rejected:
        """The claim with its quote as the text has it, and where that is."""
        if not (isinstance(claim, dict) and isinstance(quote := claim.get("quote"), str)):
            return Rejected("invalid", "it is not an object with a `quote`")
        if misfit := self._shape.misfit(claim) or (self._is_usual and _incomplete(claim)):
            return Rejected("invalid", misfit)
        if len("".join(quote.split())) < _SHORTEST_QUOTE:
            return Rejected("ungrounded", f"the quote {excerpt(quote)} is too short to show it")
        if not (span := locate(quote, text)):
            return Rejected("ungrounded", f"the text does not have the quote {excerpt(quote)}")
        start, end = span
        quantity = self._is_usual and claim.get("quantity")
        first, last = _sentences(text, start, end)
        if quantity and not locate(quantity["verbatim"], text[first:last]):
            figure = excerpt(quantity["verbatim"])
            return Rejected(
                "ungrounded", f"the quoted sentence does not have the quantity {figure}"
            )
        spans = {"span": {"start": start, "end": end}, "sentence": {"start": first, "end": last}}
        return claim | {"quote": text[start:end], **spans}


def locate(quote: str, text: str) -> tuple[int, int] | None:
    """Only white space, letter case and the style of quotation marks and dashes may differ.

    A near match would not do: one digit, or a "not", changes what a sentence claims.
    """
    if not (words := quote.split()):
        return None
    pattern = r"\s+".join("".join(_SPELLINGS.get(c) or re.escape(c) for c in w) for w in words)
    # "5 mg" is not in "25 mg", nor in "2.5 mg".
    before = rf"(?<!{_LETTER}(?={_LETTER}))(?<!\d[.,](?=\d))"
    after = rf"(?!(?<={_LETTER}){_LETTER})(?!(?<=\d)[.,]\d)"
    for flags in (re.NOFLAG, re.IGNORECASE):
        if found := re.search(before + pattern + after, text, flags):
            return found.span()
    return None


def _sentences(text: str, start: int, end: int) -> tuple[int, int]:
    """The whole sentences around a span."""
    first, last = max(start - _SENTENCE_REACH, 0), min(end + _SENTENCE_REACH, len(text))
    for found in _SENTENCE_END.finditer(text, first, last):
        if found.end() >= end:
            last = found.end()
            break
        if found.end() <= start:
            first = found.end()
    around = text[first:last]
    return last - len(around.lstrip()), first + len(around.rstrip())


def _incomplete(claim: dict[str, Any]) -> str | None:
    needed = "quantity" if claim["kind"] == "measurement" else "object"
    return None if claim.get(needed) else f"{needed}: is required for the kind {claim['kind']}"
