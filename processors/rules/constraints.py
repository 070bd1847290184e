"""Constraints on presence, numbers, choices and sizes. Options are spelled as Symfony does."""

import math
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, NonNegativeInt, PositiveInt, model_validator

from headrace.core.plugins import import_object
from headrace.core.settings import problem
from headrace.processors.rules.code import Code
from headrace.processors.rules.plugin import Constraint, emit_violation
from headrace.processors.rules.values import JsonValue, as_decimal, identity, kind_of, shown

_SHOWN_CHOICES = 20


class NotNull(Constraint):
    """The field is there and not null. `""` passes."""

    applies_to = "field"
    checks_null = True

    message: str = "should not be null or absent"
    """For a null or absent field."""

    def emit(self, code: Code, field: str) -> None:
        with code.block("if value is None:"):
            emit_violation(code, field, self.message)


def _as_bound(given: object) -> object:
    if (number := as_decimal(given)) is None:
        raise ValueError(f"should be a number, not {shown(given)}")
    return number


Bound = Annotated[Decimal, BeforeValidator(_as_bound)]


class Range(Constraint):
    """A number, or numeric text, within inclusive bounds. `""` and booleans are invalid."""

    applies_to = "field"

    min: Bound | None = None
    """The lowest that passes."""
    max: Bound | None = None
    """The highest that passes."""
    notInRangeMessage: str = "should be between {{ min }} and {{ max }}, not {{ value }}"
    """Used when both bounds are set."""
    minMessage: str = "should be {{ limit }} or more, not {{ value }}"
    """Used when only `min` is set."""
    maxMessage: str = "should be {{ limit }} or less, not {{ value }}"
    """Used when only `max` is set."""
    invalidMessage: str = "should be a number, not {{ value }}"
    """For a value that is no number."""

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.min is None and self.max is None:
            raise problem("needs `min`, `max` or both")
        _check_order(self.min, self.max)
        return self

    def emit(self, code: Code, field: str) -> None:
        low = Decimal("-Infinity") if self.min is None else self.min
        high = Decimal("Infinity") if self.max is None else self.max
        # Plain numbers well within the bounds pass at once. The rest is settled on exact digits.
        inside = code.expression(
            "(type(value) is int or type(value) is float) and $low <= value <= $high",
            low=_inwards(low, math.inf),
            high=_inwards(high, -math.inf),
        )
        if self.min is None or self.max is None:
            message = self.maxMessage if self.min is None else self.minMessage
        else:
            message = self.notInRangeMessage
        facts = {"min": self.min, "max": self.max, "limit": high if self.min is None else low}
        with code.block("if not ($inside):", inside=inside):
            with code.block("if (number := $exact(value)) is None:", exact=as_decimal):
                emit_violation(code, field, self.invalidMessage)
            with code.block("elif not $low <= number <= $high:", low=low, high=high):
                emit_violation(code, field, message, **facts)


def _inwards(bound: Decimal, direction: float) -> float:
    """A finite number that is quick to compare with and is not outside the bound."""
    near = float(bound)
    if near.is_integer() and Decimal(near) == bound:
        return int(near)
    return math.nextafter(near, direction)


def _check_order(low: Decimal | int | None, high: Decimal | int | None) -> None:
    if low is not None and high is not None and low > high:
        raise problem(f"is above `max` ({high}), so nothing could pass", "min")


def _resolve(given: object) -> object:
    return import_object(given) if isinstance(given, str) else given


class Choice(Constraint):
    """One of some values. `1`, `"1"` and `true` differ; `1` and `1.0` do not. `""` is checked."""

    applies_to = "field"
    main_option = "choices"

    choices: list[JsonValue] | None = None
    """The values that pass."""
    callback: Annotated[Callable[[], Iterable[Any]], BeforeValidator(_resolve)] | None = None
    """`module:function`, which gives the choices once, when the step is set up."""
    multiple: bool = False
    """The value is a list of choices."""
    min: NonNegativeInt | None = None
    """The fewest choices, with `multiple`."""
    max: NonNegativeInt | None = None
    """The most choices, with `multiple`."""
    match: bool = True
    """False forbids the choices."""
    message: str | None = None
    """For a value that is refused. The default lists the choices."""
    multipleMessage: str | None = None
    """In place of `message`, with `multiple`."""
    minMessage: str = "should have at least {{ limit }} choices"
    """For too few choices."""
    maxMessage: str = "should have at most {{ limit }} choices"
    """For too many choices."""

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        if (self.choices is None) == (self.callback is None):
            raise problem("needs either `choices` or `callback`")
        if not self.multiple and (self.min is not None or self.max is not None):
            raise problem("`min` and `max` count choices, so they need `multiple: true`")
        _check_order(self.min, self.max)
        return self

    def emit(self, code: Code, field: str) -> None:
        choices = list(self.callback() if self.callback else self.choices or ())
        listed = ", ".join(map(shown, choices[:_SHOWN_CHOICES]))
        listed += ", ..." if len(choices) > _SHOWN_CHOICES else ""
        known = frozenset(map(identity, choices))
        refused = code.expression(
            "$key not in $known" if self.match else "$key in $known",
            key=code.expression("(value if type(value) is str else $of(value))", of=identity),
            known=known,
        )
        usual = "{{ value }} is not " + ("one of {{ choices }}" if self.match else "allowed")
        if not self.multiple:
            with code.block("if $refused:", refused=refused):
                emit_violation(code, field, self.message or usual, choices=listed)
            return
        with code.block("if not isinstance(value, list):"):
            emit_violation(code, field, "should be a list, not {{ kind }}", kind=kind_of)
        with code.block("else:"):
            # Extending a tuple once for each of very many items would take quadratic time.
            code.add("whole, found = value, list(found)")
            with code.block("for value in whole:"), code.block("if $refused:", refused=refused):
                emit_violation(code, field, self.multipleMessage or usual, choices=listed)
            code.add("value = whole")
            if self.min is not None:
                with code.block("if len(value) < $limit:", limit=self.min):
                    emit_violation(code, field, self.minMessage, limit=self.min)
            if self.max is not None:
                with code.block("if len(value) > $limit:", limit=self.max):
                    emit_violation(code, field, self.maxMessage, limit=self.max)


class Sized(Constraint):
    """The limits that Length and Count share."""

    main_option = "exactly"
    limits: ClassVar[tuple[str, ...]] = ("min", "max", "exactly")

    min: NonNegativeInt | None = None
    """The smallest size that passes."""
    max: NonNegativeInt | None = None
    """The largest size that passes."""
    exactly: NonNegativeInt | None = None
    """The one size that passes, in place of `min` and `max`."""
    minMessage: str
    """For a size below `min`."""
    maxMessage: str
    """For a size above `max`."""
    exactMessage: str
    """For a size other than `exactly`."""

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if all(getattr(self, limit) is None for limit in self.limits):
            raise problem(f"needs one of: {', '.join(self.limits)}")
        if self.exactly is not None and (self.min is not None or self.max is not None):
            raise problem("cannot go with `min` or `max`", "exactly")
        _check_order(self.min, self.max)
        return self

    def emit_limits(self, code: Code, field: str, **facts: object) -> None:
        """Add code that judges `size`."""
        exactly = self.min if self.min is not None and self.min == self.max else self.exactly
        if exactly is not None:
            with code.block("if size != $limit:", limit=exactly):
                facts |= {"limit": exactly, "min": exactly, "max": exactly}
                emit_violation(code, field, self.exactMessage, **facts)
            return
        facts |= {"min": self.min, "max": self.max}
        if self.min is not None:
            with code.block("if size < $limit:", limit=self.min):
                emit_violation(code, field, self.minMessage, limit=self.min, **facts)
        if self.max is not None:
            with code.block("if size > $limit:", limit=self.max):
                emit_violation(code, field, self.maxMessage, limit=self.max, **facts)


class Count(Sized):
    """The number of items in a list or an object. It can judge the record too."""

    limits = (*Sized.limits, "divisibleBy")

    divisibleBy: PositiveInt | None = None
    """The number must be a multiple of this."""
    minMessage: str = "should have at least {{ limit }} items, not {{ count }}"
    maxMessage: str = "should have at most {{ limit }} items, not {{ count }}"
    exactMessage: str = "should have exactly {{ limit }} items, not {{ count }}"
    divisibleByMessage: str = "should have a multiple of {{ limit }} items, not {{ count }}"
    """For a number that is not."""

    def emit(self, code: Code, field: str) -> None:
        with code.block("if type(value) is list or isinstance(value, (dict, list, tuple)):"):
            code.add("size = len(value)")
            self.emit_limits(code, field, count=len)
            if divisor := self.divisibleBy:
                with code.block("if size % $divisor:", divisor=divisor):
                    facts = {"limit": divisor, "compared_value": divisor, "count": len}
                    emit_violation(code, field, self.divisibleByMessage, **facts)
        with code.block("else:"):
            message = "should be a list or an object, not {{ kind }}"
            emit_violation(code, field, message, kind=kind_of)


class ItemCount(Constraint):
    """The number of the record's top-level fields."""

    applies_to = "record"
    main_option = "expectedCount"

    expectedCount: NonNegativeInt
    """The one number that passes."""
    message: str = "should have exactly {{ limit }} fields, not {{ count }}"
    """For any other number."""

    def emit(self, code: Code, field: str) -> None:
        limit = self.expectedCount
        with code.block("if len(value) != $limit:", limit=limit):
            emit_violation(code, field, self.message, limit=limit, expectedCount=limit, count=len)
