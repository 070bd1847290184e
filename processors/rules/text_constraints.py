"""Constraints on text. Numbers and booleans are judged as JSON writes them."""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator

from headrace.core.plugins import import_object
from headrace.core.settings import suggest
from headrace.processors.rules.code import Code, Expression
from headrace.processors.rules.constraints import Sized
from headrace.processors.rules.patterns import (
    DEFAULT_TIMEOUT,
    Pattern,
    PatternText,
    Timeout,
    user_pattern,
)
from headrace.processors.rules.plugin import Constraint, emit_violation
from headrace.processors.rules.simple_patterns import shortcut
from headrace.processors.rules.values import as_text

# Definitions written for Symfony name PHP's functions.
_NORMALIZERS = {
    "trim": str.strip,
    "ltrim": str.lstrip,
    "rtrim": str.rstrip,
    "strtolower": str.lower,
    "strtoupper": str.upper,
    "mb_strtolower": str.lower,
    "mb_strtoupper": str.upper,
}


def _find_normalizer(given: object) -> object:
    if not isinstance(given, str):
        return given
    if ":" in given:
        return import_object(given)
    if given not in _NORMALIZERS:
        raise ValueError(f"{given!r} is unknown. {suggest(given, _NORMALIZERS)}")
    return _NORMALIZERS[given]


class TextConstraint(Constraint):
    applies_to = "field"

    normalizer: Annotated[Callable[[str], str], BeforeValidator(_find_normalizer)] | None = None
    """Changes the text that is judged, not the document: `trim`, `ltrim`, `rtrim`, `strtolower`,
    `strtoupper` or `module:function`."""

    def emit_text(self, code: Code) -> None:
        """Add code that sets `text`."""
        code.add("text = value if type(value) is str else $as_text(value)", as_text=as_text)
        if self.normalizer:
            code.add("text = $normalize(text)", normalize=self.normalizer)

    def emit_test(
        self,
        code: Code,
        field: str,
        passes: Expression,
        message: str,
        **facts: object,
    ) -> None:
        """Add code that reports `value` unless `passes` holds for `text`. Empty text passes."""
        self.emit_text(code)
        with code.block("if value != '' and not ($passes):", passes=passes):
            emit_violation(code, field, message, **facts)


class NotBlank(TextConstraint):
    """Null, `""`, `false`, `[]` and `{}` fail. `0`, `"0"` and `" "` pass."""

    checks_null = True

    message: str = "should not be blank"
    """For a blank field."""
    allowNull: bool = False
    """Lets a null or absent field pass."""

    def emit(self, code: Code, field: str) -> None:
        judged = code.expression("value")
        if self.normalizer:
            fragment = "text = $normalize(value) if isinstance(value, str) else value"
            code.add(fragment, normalize=self.normalizer)
            judged = code.expression("text")
        # Of all that Python takes for false, only zero is not blank.
        blank = code.expression("not $judged and ($judged != 0 or value is False)", judged=judged)
        header = "if $blank and value is not None:" if self.allowNull else "if $blank:"
        with code.block(header, blank=blank):
            emit_violation(code, field, self.message)


def _check_charset(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is not a character set. Try UTF-8 or ISO-8859-1.") from None
    return name


class Length(TextConstraint, Sized):
    """The length of text. `""` is checked. Equal `min` and `max` use `exactMessage`."""

    charset: Annotated[str, AfterValidator(_check_charset)] | None = None
    """The text must fit this character set, in which `bytes` are then counted."""
    countUnit: Literal["codepoints", "bytes", "graphemes"] = "codepoints"
    """What is counted."""
    minMessage: str = "should have at least {{ limit }} {{ unit }}, not {{ value_length }}"
    maxMessage: str = "should have at most {{ limit }} {{ unit }}, not {{ value_length }}"
    exactMessage: str = "should have exactly {{ limit }} {{ unit }}, not {{ value_length }}"
    charsetMessage: str = "cannot be written in {{ charset }}"
    """For text that does not fit `charset`."""

    def emit(self, code: Code, field: str) -> None:
        measure = self._measure()
        normalize = self.normalizer or str
        self.emit_text(code)
        with code.block("try:"):
            if self.charset:
                code.add("text.encode($charset)", charset=self.charset)
            code.add("size = $measure(text)", measure=measure)
        with code.block("except UnicodeError:"):
            emit_violation(code, field, self.charsetMessage, charset=self.charset or "UTF-8")
        with code.block("else:"):
            self.emit_limits(
                code,
                field,
                unit="bytes" if self.countUnit == "bytes" else "characters",
                value_length=lambda value: measure(normalize(as_text(value))),
            )

    def _measure(self) -> Callable[[str], int]:
        if self.countUnit == "bytes":
            charset = self.charset or "UTF-8"
            return lambda text: len(text.encode(charset))
        if self.countUnit == "graphemes":
            grapheme = Pattern(r"\X")
            return lambda text: len(grapheme.replace(".", text))
        return len


class Regex(TextConstraint):
    """Text that has a match of a pattern anywhere in it. `""` passes."""

    main_option = "pattern"

    pattern: PatternText
    """A regular expression, bare or delimited."""
    match: bool = True
    """False forbids the pattern."""
    message: str | None = None
    """For text that is refused. The default quotes the pattern."""
    timeout: Timeout = DEFAULT_TIMEOUT
    """Processor time for one text."""

    def emit(self, code: Code, field: str) -> None:
        usual = "{{ value }} should " + ("" if self.match else "not ") + "match {{ pattern }}"
        pattern = user_pattern(self.pattern, self.timeout)
        matches = code.expression("$search(text)", search=pattern.search)
        if quick := shortcut(pattern.compiled.pattern):
            fragment = "($quick(text) if len(text) <= $longest and text.isascii() else $bounded)"
            matches = code.expression(
                fragment, quick=quick.pattern.search, longest=quick.longest, bounded=matches
            )
        passes = matches if self.match else code.expression("not $matches", matches=matches)
        self.emit_test(code, field, passes, self.message or usual, pattern=self.pattern)
