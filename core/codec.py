"""JSON in and out, without changing any number on the way."""

import json
from codecs import BOM_UTF8
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from gc import get_referents
from math import inf
from typing import Any

import msgspec

from headrace.core.errors import InvalidRecord
from headrace.core.fields import MISSING

MAX_NESTING = 256
MAX_RECORD_BYTES = 16 * 1024 * 1024
"""The default; a job may set its own."""

_KINDS = {list: "an array", str: "a string", bool: "a boolean", type(None): "null"}
_CONTAINERS = frozenset({dict, list})
_PYTHON_INT_DIGITS = 4300
_SAMPLE = 4096


class ExactFloat(float):
    """A number with more digits than a float holds. It is written back as it was read."""

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> "ExactFloat":
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return ExactFloat, (self.text,)


def _read_float(text: str) -> float:
    try:
        number = _bare_float(text)
    except msgspec.ValidationError:
        return ExactFloat(text) if Decimal(text) else float(text)
    # Fifteen digits always survive a float, unless the exponent is out of its range.
    if len(text) < 16 and abs(number) > 1e-300:
        return number
    shortest = encode(number).decode()
    return number if shortest == text or Decimal(shortest) == Decimal(text) else ExactFloat(text)


def _read_int(text: str) -> int | float:
    return int(text) if len(text) <= _PYTHON_INT_DIGITS else ExactFloat(text)


def _write_other(value: object) -> object:
    if isinstance(value, ExactFloat):
        return msgspec.Raw(value.text.encode())
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        return value.tolist()
    for plain in (str, int, float):
        if isinstance(value, plain):
            return plain(value)
    raise TypeError(f"JSON cannot hold a value of type {type(value).__name__}")


def _write_canonical(value: object) -> object:
    if value is MISSING:
        return msgspec.Raw(b"?")  # Not JSON, so no value can be mistaken for it.
    if not isinstance(value, ExactFloat):
        return _write_other(value)
    sign, digits, exponent = Decimal(value.text).as_tuple()
    kept = "".join(map(str, digits)).rstrip("0")
    return msgspec.Raw(f"{'-' * sign}{kept}E{int(exponent) + len(digits) - len(kept)}".encode())


_bare_float = msgspec.json.Decoder(float).decode  # Several times faster than `float` and `repr`.
_parse = msgspec.json.Decoder(float_hook=_read_float).decode

encode = msgspec.json.Encoder(enc_hook=_write_other, decimal_format="number").encode

canonical = msgspec.json.Encoder(enc_hook=_write_canonical, order="sorted").encode
"""Keys sorted, no white space, one spelling for each string and number. Fingerprints hash this."""


def _parse_vectors(value: bytes) -> Any:
    """Checking floats one by one is slow. If writing gives back the text, none lost a digit."""
    if b"e-" not in value:  # Writers differ in how they spell exponents.
        written = encode(data := msgspec.json.decode(value))
        if written == value or written == msgspec.json.format(value, indent=-1):
            return data
    return _parse(value)


def decode(value: bytes, max_bytes: float = inf) -> dict[str, Any]:
    """The JSON object in a record. Raises InvalidRecord."""
    if len(value) > max_bytes:
        raise InvalidRecord(
            f"the record is over the limit of {max_bytes:,} bytes (max_record_size)"
        )
    try:
        data = parse(value)
    except RecursionError:
        raise _too_deep() from None
    except UnicodeDecodeError:
        raise InvalidRecord("the record is not UTF-8 text") from None
    except InvalidOperation:
        raise InvalidRecord("the record has a number whose exponent is out of range") from None
    except ValueError as error:
        if b"\0" in value[:4]:
            raise InvalidRecord("the record is binary or UTF-16, not UTF-8 text") from None
        hint = ""
        if value.startswith(b"[") or "trailing characters" in str(error):
            hint = ". A record is one object; in a file, one a line, ended by LF or CRLF."
        raise InvalidRecord(f"the record is not valid JSON: {error}{hint}") from None
    if not isinstance(data, dict):
        raise InvalidRecord(f"the record is {_KINDS.get(type(data), 'a number')}, not an object")
    if _nests_too_deeply(data):
        raise _too_deep()
    return data


def decode_all(values: Sequence[bytes | None], max_bytes: int) -> list[dict[str, Any] | None]:
    """Like `decode` for each value, with None for those that it refuses, but faster."""
    decoded: list[Any] = []
    has_vectors = values and values[0] and values[0].count(b".", 0, _SAMPLE) > _SAMPLE // 32
    read = _parse_vectors if has_vectors else _parse
    for value in values:
        try:
            if len(value) <= max_bytes and type(data := read(value)) is dict:  # type: ignore[arg-type]
                decoded.append(data)
                continue
        except (ValueError, ArithmeticError, RecursionError, TypeError):
            pass
        try:
            decoded.append(None if value is None else decode(value, max_bytes))
        except InvalidRecord:
            decoded.append(None)
    if _nests_too_deeply(*decoded):
        return [None if _nests_too_deeply(data) else data for data in decoded]
    return decoded


def _nests_too_deeply(*documents: object) -> bool:
    # The collector lists a level's values in one call. Most documents end within three levels;
    # below them, leaving out all but containers keeps the walk from straying into a class.
    level = get_referents(*get_referents(*get_referents(*documents)))
    for _ in range(MAX_NESTING - 2):
        if not (containers := [item for item in level if type(item) in _CONTAINERS]):
            return False
        level = get_referents(*containers)
    return True


def parse(value: bytes) -> Any:
    """Any JSON value, without the limits and messages of `decode`."""
    try:
        return _parse(value.removeprefix(BOM_UTF8))
    except msgspec.ValidationError:
        # An integer too long for Python's int. Skimming first keeps the syntax rules the same.
        msgspec.json.decode(value, type=msgspec.Raw)
        return json.loads(value.decode(), parse_int=_read_int, parse_float=_read_float)


def _too_deep() -> InvalidRecord:
    return InvalidRecord(f"the record nests deeper than the limit of {MAX_NESTING} levels")
