"""Transforms of a whole record."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from headrace.core import errors
from headrace.core.fields import MISSING, FieldName
from headrace.core.settings import as_list, problem
from headrace.processors.rules.code import Code
from headrace.processors.rules.paths import WritableField
from headrace.processors.rules.plugin import RecordTransform
from headrace.processors.rules.values import JsonValue, as_text, identity, shown

_ONE_OR_MORE = BeforeValidator(as_list)


class Concat(RecordTransform):
    """Joins values, and the items of lists, into one text."""

    fields: Annotated[list[FieldName], Field(min_length=1), _ONE_OR_MORE]
    """Null and absent ones are left out. With none left, nothing is written."""
    target: WritableField = Field(alias="as")
    """Gets the text."""
    separator: str = " "
    """What goes between the values."""

    def emit(self, code: Code) -> None:
        parts = [code.variable() for _ in self.fields]
        for field, part in zip(self.fields, parts, strict=True):
            code.read(field, into=part)
        plain, joined = code.expression("True"), code.expression("")
        for part in parts:
            fragment = "$plain and (type($part) is str or type($part) is int)"
            plain = code.expression(fragment, plain=plain, part=part)
            piece = "$joined{$separator}{$part}" if joined.source else "{$part}"
            joined = code.expression(piece, joined=joined, separator=self.separator, part=part)
        code.add(
            "value = f'$joined' if $plain else $join_any($parts)",
            joined=joined,
            plain=plain,
            join_any=self._join,
            parts=code.tuple_of(parts),
        )
        with code.block("if value is not MISSING:"):
            code.write(self.target)

    def _join(self, parts: tuple[Any, ...]) -> object:
        texts = []
        for field, part in zip(self.fields, parts, strict=True):
            try:
                items = part if isinstance(part, list) else [part]
                texts += [as_text(item) for item in items if item is not None]
            except ValueError as error:
                raise ValueError(f"{field} is {shown(part)}, which {error}") from None
        return self.separator.join(texts) if texts else MISSING


class Remove(RecordTransform):
    """Removes those of the fields that are there."""

    fields: Annotated[list[WritableField], Field(min_length=1), _ONE_OR_MORE]
    """What to remove."""

    def emit(self, code: Code) -> None:
        # From the back, so that removing one item of a list does not move the next.
        for field in sorted(set(self.fields), key=_position, reverse=True):
            code.take(field)


def _position(field: str) -> list[tuple[int, str]]:
    return [(int(part) if part.isdecimal() else -1, part) for part in field.split(".")]


class Rename(RecordTransform):
    """Moves those of the fields that are there, all at once, replacing what the new name held."""

    fields: Annotated[dict[WritableField, WritableField], Field(min_length=1)]
    """Old names and their new ones."""

    @model_validator(mode="after")
    def _check_targets(self) -> Self:
        targets = list(self.fields.values())
        for old, new in self.fields.items():
            if targets.count(new) > 1:
                raise problem(f"two fields cannot both become {new!r}", "fields", old)
        return self

    def emit(self, code: Code) -> None:
        # All are taken before any is written, so that two fields can swap.
        held = {old: code.variable() for old in self.fields}
        for old in sorted(held, key=_position, reverse=True):
            code.take(old)
            code.add("$held = value", held=held[old])
        for old, new in self.fields.items():
            with code.block("if (value := $held) is not MISSING:", held=held[old]):
                code.write(new)


class Skip(RecordTransform):
    """Filters the document if the field equals `value`, as `Choice` compares. Absent equals
    null."""

    changes_data = False

    field: FieldName
    """What to look at."""
    value: JsonValue
    """What to compare it with."""
    not_equals: bool = False
    """Filters it if they differ."""

    def emit(self, code: Code) -> None:
        code.read(self.field)
        # Text and null equal only themselves, so they need no help to compare strictly.
        plain = self.value is None or isinstance(self.value, str)
        code.add(
            "if $key != $wanted: raise $skip"
            if self.not_equals
            else "if $key == $wanted: raise $skip",
            key=code.expression("value" if plain else "$identity(value)", identity=identity),
            wanted=identity(self.value),
            skip=errors.Skip,
        )
