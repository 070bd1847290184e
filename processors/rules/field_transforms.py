"""Transforms of one field, whatever its type."""

import re
from collections.abc import Callable, Hashable
from copy import deepcopy
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from headrace.core import codec
from headrace.processors.rules.code import Code
from headrace.processors.rules.plugin import FieldTransform
from headrace.processors.rules.values import JsonValue, as_decimal, as_text, identity, shown

Convert = Callable[[Any], Any]

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
# Python refuses to write a longer integer, and `1e999999999` would take for ever to expand.
_MAX_DIGITS = 4300
_TRUE = ("true", "t", "yes", "y", "on", "1")
_FALSE = ("false", "f", "no", "n", "off", "0")
_BOOLEANS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)


def on_items(convert: Convert, value: Any) -> Any:
    """Convert a value, or each item of a list. Null stays null."""
    if not isinstance(value, list):
        return None if value is None else convert(value)
    converted = []
    for index, item in enumerate(value):
        try:
            converted.append(on_items(convert, item))
        except ValueError as error:
            raise ValueError(f"item {index}, {shown(item)}: {error}") from None
    return converted


def emit_conversion(code: Code, of_text: Convert, of_other: Convert) -> None:
    """Add code that converts `value`, or each of its items, if it is there."""

    def convert(value: object) -> Any:
        return of_text(value) if isinstance(value, str) else of_other(value)

    fragment = """
        if type(value) is str:
            value = $of_text(value)
        elif value is not None and value is not MISSING:
            value = $on_items($convert, value)
    """
    code.add(fragment, of_text=of_text, on_items=on_items, convert=convert)


def _is_mutable(value: object) -> bool:
    return isinstance(value, list | dict)


def _check_key(key: object) -> object:
    if _is_mutable(key):
        raise ValueError("a key should be text, a number, a boolean or null")
    return key


class Map(FieldTransform):
    """Replaces a value that is one of the keys. Others stay."""

    map: dict[Annotated[JsonValue, AfterValidator(_check_key)], JsonValue]
    """`1` and `"1"` find each other unless both are keys. `true` finds only `true`."""

    def emit(self, code: Code) -> None:
        table: dict[Hashable, Any] = {}
        # CSV gives digits as text and JSON has only text keys, so either spelling finds the other.
        for key, new in self.map.items():
            if type(key) is int:
                table[str(key)] = new
            elif isinstance(key, str) and _INTEGER.fullmatch(key):
                table[int(key)] = new
        table |= {identity(key): new for key, new in self.map.items()}

        def replace(value: Any) -> Any:
            if isinstance(value, list):
                return [replace(item) for item in value]
            new = table.get(identity(value), value)
            return deepcopy(new) if new is not value and _is_mutable(new) else new

        if any(map(_is_mutable, table.values())):
            code.add("value = $replace(value)", replace=replace)
        else:
            fragment = "value = $table.get(value, value) if type(value) is str else $replace(value)"
            code.add(fragment, table=table, replace=replace)


class Default(FieldTransform):
    """Fills in an absent or null field."""

    value: JsonValue
    """What to fill in."""
    blank: bool = False
    """Also replace text that is empty or only white space."""

    def emit(self, code: Code) -> None:
        lacking = code.expression("value is None or value is MISSING")
        if self.blank:
            fragment = "$lacking or (isinstance(value, str) and not value.strip())"
            lacking = code.expression(fragment, lacking=lacking)
        with code.block("if $lacking:", lacking=lacking):
            if _is_mutable(self.value):
                code.add("value = $fresh()", fresh=_copier(self.value))
            else:
                code.add("value = $default", default=self.value)


def _copier(value: Any) -> Callable[[], Any]:
    items = value.values() if isinstance(value, dict) else value
    return partial(deepcopy, value) if any(map(_is_mutable, items)) else value.copy


def _to_integer(value: object) -> int:
    if type(value) is str and value.isdigit() and value.isascii() and len(value) <= _MAX_DIGITS:
        return int(value)
    if isinstance(value, int):
        return int(value)
    if (number := as_decimal(value)) is None:
        raise ValueError("it is not a number")
    if number and number.adjusted() >= _MAX_DIGITS:
        raise ValueError(f"it has more than {_MAX_DIGITS} digits")
    if number != number.to_integral_value():
        raise ValueError("it is not a whole number")
    return int(number)


def _to_number(value: object) -> int | float:
    if isinstance(value, int):
        return int(value)
    if (exact := as_decimal(value)) is None:
        raise ValueError("it is not a number")
    # The codec knows when a float would lose digits.
    number: int | float = codec.parse(str(exact).encode())
    return number


def _to_boolean(value: object) -> bool:
    if isinstance(value, str):
        if (answer := _BOOLEANS.get(value.strip().lower())) is not None:
            return answer
    elif isinstance(value, bool) or as_decimal(value) in (0, 1):
        return bool(value)
    raise ValueError(f"it is not one of {', '.join(_BOOLEANS)}")


_CASTS: dict[str, Convert] = {
    "string": as_text,
    "integer": _to_integer,
    "number": _to_number,
    "boolean": _to_boolean,
}
_SYNONYMS = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}


class Cast(FieldTransform):
    """Changes the type, keeping every digit: `"12.0"` is an integer; `"12.5"` and `""` fail."""

    to: Literal["string", "integer", "number", "boolean", "str", "int", "float", "bool"]
    """Booleans are `true`, `t`, `yes`, `y`, `on`, `1` and their opposites, in any case."""

    def emit(self, code: Code) -> None:
        cast = _CASTS[_SYNONYMS.get(self.to, self.to)]
        emit_conversion(code, cast, cast)
