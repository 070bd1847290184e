"""Single values: what a job file may write for each Python type, as a schema and in words."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from math import isclose
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import ByteSize, HttpUrl, IPvAnyNetwork

from headrace.core.fields import FieldName
from headrace.core.settings import DURATION, SECONDS_IN, Seconds

Schema = dict[str, Any]

VARIABLE: Schema = {"$ref": "#/definitions/variable"}

_BYTES_IN = {f"{letter}iB": 1024**power for power, letter in enumerate("KMG", 1)}
_BYTES_IN |= {"kB": 10**3, "MB": 10**6, "GB": 10**9, "B": 1}
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


def _text(pattern: str, example: str) -> Schema:
    return {
        "type": "string",
        "pattern": pattern,
        "patternErrorMessage": f"Write it like {example}.",
    }


DEFINITIONS = {
    "variable": _text(r"\$\{[A-Za-z_]\w*(:-[^}]*)?\}", "${NAME} or ${NAME:-default}"),
    "duration": _text(rf"^\s*{DURATION.pattern}\s*$", "250ms, 30s, 5m, 12h or 30d"),
    "size": _text(r"^\s*\d*\.?\d+\s*([kKmMgGtTpPeE][iI]?)?([bB](it)?)?\s*$", "500MB or 16MiB"),
    "time": _text(r"^\d{4}-?\d\d-?\d\d", "2026-03-01T08:00:00Z"),
    "import": _text(r"^[^:\s]+:[^:\s]+$", "module:name"),
}


@dataclass(frozen=True)
class Value:
    """What may be written somewhere."""

    schema: Schema
    words: str
    plural: str = ""
    write: Callable[[Any], Any] = lambda value: value
    """Turns what a model holds into what a job file would say."""
    sections: Mapping[str, type] = field(default_factory=dict)
    """The models within it, by the path that leads to their keys, such as `.` or `[].`."""


def either(*schemas: Schema) -> Schema:
    choices: list[Schema] = []
    for schema in schemas:
        flat = schema["anyOf"] if list(schema) == ["anyOf"] else [schema]
        choices += [choice for choice in flat if choice not in choices]
    return choices[0] if len(choices) == 1 else {"anyOf": choices}


def ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def listed(words: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def code(value: object) -> str:
    """As YAML, in Markdown. Quotes are kept only where they are needed to see the value."""
    if isinstance(value, list):
        return f"`[{', '.join(code(item)[1:-1] for item in value)}]`"
    if isinstance(value, dict):
        return f"`{{{', '.join(f'{key}: {code(item)[1:-1]}' for key, item in value.items())}}}`"
    is_plain = isinstance(value, str) and value[:1].isalnum() and value.isprintable()
    return f"`{value if is_plain else json.dumps(value, default=str)}`"


def choice(values: Sequence[object]) -> Value:
    words = listed([code(value) for value in values])
    return Value(either({"enum": list(values)}, VARIABLE), words)


def scalar(kind: Any, notes: Sequence[Any], limits: Mapping[str, Any]) -> Value:
    """`notes` are the type's annotations, and `limits` the constraints among them."""
    if get_args(Seconds)[1] in notes:
        return _quantity("duration", "number", limits, SECONDS_IN)
    if kind is ByteSize:
        return _quantity("size", "integer", limits, _BYTES_IN)
    if kind in (int, float, Decimal):
        return _number(kind is int, limits)
    if kind is str:
        schema: Schema = {"type": "string"}
        if limits.get("coerce_numbers_to_str"):
            schema = {"type": ["string", "number"]}
        if "min_length" in limits:
            schema["minLength"] = limits["min_length"]
        if "pattern" in limits:
            schema = either(schema | {"pattern": limits["pattern"]}, VARIABLE)
        is_field = get_args(FieldName)[1] in notes
        return Value(schema, "field", "fields") if is_field else Value(schema, "text", "text")
    return _OTHERS.get(get_origin(kind) or kind, ANYTHING)


def _number(is_whole: bool, limits: Mapping[str, Any]) -> Value:
    if is_whole and "gt" in limits:
        limits = {**{k: v for k, v in limits.items() if k != "gt"}, "ge": limits["gt"] + 1}
    name = "whole number" if is_whole else "number"
    schema = _bounded("integer" if is_whole else "number", limits)
    span = _span(limits, "{:,}".format)
    return Value(either(schema, VARIABLE), name + span, f"{name}s{span}")


def _quantity(name: str, bare: str, limits: Mapping[str, Any], units: Mapping[str, float]) -> Value:
    def write(amount: float) -> str | float:
        for unit, size in sorted(units.items(), key=lambda pair: -pair[1]):
            if (count := round(amount / size)) and isclose(count * size, amount):
                return f"{count}{unit}"
        return amount

    # That it is positive and finite goes without saying.
    telling = {bound: limits[bound] for bound in ("ge", "le") if limits.get(bound)}
    span = _span(telling, write)
    schema = either(_bounded(bare, {"ge": 0, **limits}), ref(name), VARIABLE)
    return Value(schema, name + span, f"{name}s{span}", write)


def _bounded(kind: str, limits: Mapping[str, Any]) -> Schema:
    return {"type": kind} | {word: limits[key] for key, word in _BOUNDS.items() if key in limits}


def _span(limits: Mapping[str, Any], write: Callable[[Any], object]) -> str:
    ends = {"ge": "from", "gt": "above", "le": "up to", "lt": "below"}
    span = "".join(f" {word} {write(limits[key])}" for key, word in ends.items() if key in limits)
    return span.replace(" up to", " to") if "ge" in limits else span


ANYTHING = Value({}, "any value", "any values")

_OTHERS = {
    type(None): Value({"type": "null"}, "`null`"),
    bool: Value(either({"type": "boolean"}, VARIABLE), "`true` or `false`"),
    Path: Value({"type": "string"}, "path", "paths", str),
    datetime: Value(either(ref("time"), VARIABLE), "time", "times"),
    HttpUrl: Value({"type": "string"}, "URL", "URLs", str),
    IPvAnyNetwork: Value({"type": "string"}, "network", "networks", str),
    Callable: Value({"type": "string"}, "name of a function"),
}
