"""Follows an annotation through its lists, mappings and choices, down to single values."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BeforeValidator, PlainValidator
from pydantic.fields import FieldInfo
from pydantic_core import PydanticUndefined

from headrace.dataflows.reference.scalars import Schema, Value, choice, either, listed, scalar

Special = Callable[[Any, Sequence[Any]], Value | None]
"""Given a type and its annotations, describes it if it is a model or a plugin."""

_LIMITS = ("ge", "gt", "le", "lt", "min_length", "max_length", "pattern", "coerce_numbers_to_str")


def describe(kind: Any, special: Special, notes: Sequence[Any] = ()) -> Value:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return describe(arguments[0], special, [*_flat(arguments[1:]), *notes])
    if found := special(kind, notes):
        return found
    readers = [note for note in notes if isinstance(note, BeforeValidator | PlainValidator)]
    for reader in readers:
        if reader.json_schema_input_type not in (PydanticUndefined, Any):
            given = describe(reader.json_schema_input_type, special)
            # Other spellings of a choice are accepted, and not advertised.
            return replace(given, words=choice(arguments).words) if origin is Literal else given
    limits = {
        name: limit
        for note in notes
        for name in _LIMITS
        if (limit := getattr(note, name, None)) is not None
    }
    if origin in (Union, UnionType):
        *singles, last = arguments
        if get_origin(last) is list and get_args(last) == (reduce(or_, singles),):
            return _list(describe(get_args(last)[0], special), limits, may_be_one=True)
        return _union(arguments, special, notes)
    if origin is Literal:
        return choice(arguments)
    if origin is list:
        return _list(describe(arguments[0], special), limits, may_be_one=bool(readers))
    if origin is dict:
        return _mapping(describe(arguments[1], special))
    return scalar(kind, notes, limits)


def _flat(notes: Sequence[Any]) -> Iterator[Any]:
    for note in notes:
        yield from _flat(note.metadata) if isinstance(note, FieldInfo) else [note]


def _union(kinds: Sequence[Any], special: Special, notes: Sequence[Any]) -> Value:
    values = [describe(kind, special, notes) for kind in kinds if kind is not NoneType]
    nothing: list[Schema] = [{"type": "null"}] if NoneType in kinds else []
    schema = either(*(value.schema for value in values), *nothing)
    if len(values) == 1:
        return replace(values[0], schema=schema)
    words = listed([word for value in values for word in re.split("(?<=`) or ", value.words)])
    sections = {path: model for value in values for path, model in value.sections.items()}
    return Value(schema, words, sections=sections)


def _list(item: Value, limits: dict[str, Any], may_be_one: bool) -> Value:
    schema: Schema = {"type": "array", "items": item.schema}
    for limit, word in (("min_length", "minItems"), ("max_length", "maxItems")):
        if limit in limits:
            schema[word] = limits[limit]
    words = f"{item.words}, or a list" if may_be_one else f"list of {item.plural or item.words}"
    return Value(
        either(item.schema, schema) if may_be_one else schema,
        words,
        words if may_be_one else words.replace("list", "lists", 1),
        lambda items: [item.write(each) for each in items],
        {f"[]{path}": model for path, model in item.sections.items()},
    )


def _mapping(item: Value) -> Value:
    words = f"mapping to {item.plural or item.words}" if item.schema else "mapping"
    return Value(
        {"type": "object", "additionalProperties": item.schema},
        words,
        words.replace("mapping", "mappings", 1),
        lambda items: {key: item.write(each) for key, each in items.items()},
        {f".NAME{path}": model for path, model in item.sections.items()},
    )
