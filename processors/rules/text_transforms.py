"""Transforms of text, or of each text in a list."""

from collections.abc import Callable
from functools import partial
from operator import methodcaller
from typing import Annotated, Any, Literal, NoReturn, Self

from pydantic import Field, model_validator

from headrace.core.settings import problem
from headrace.processors.rules.code import Code
from headrace.processors.rules.field_transforms import emit_conversion, on_items
from headrace.processors.rules.patterns import DEFAULT_TIMEOUT, PatternText, Timeout, user_pattern
from headrace.processors.rules.plugin import FieldTransform
from headrace.processors.rules.simple_patterns import shortcut
from headrace.processors.rules.values import kind_of

# Beyond this many characters, the bounded engine makes up for starting its clock.
_SHORT = 256

NotEmpty = Annotated[str, Field(min_length=1)]


def refuse_other_than_text(value: object) -> NoReturn:
    raise ValueError(f"it is {kind_of(value)}, not text")


def emit_on_text(code: Code, convert: Callable[[str], Any]) -> None:
    emit_conversion(code, convert, refuse_other_than_text)


class Trim(FieldTransform):
    """Removes white space, or other characters, from the ends of text."""

    characters: NotEmpty | None = None
    """What to remove; white space unless set."""
    side: Literal["both", "left", "right"] = "both"
    """Which end to trim."""
    collapse: bool = False
    """Also turn each run of white space into one space."""

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        if self.collapse and (self.characters or self.side != "both"):
            raise problem("cannot go with `characters` or `side`. Use a second trim.", "collapse")
        return self

    def emit(self, code: Code) -> None:
        strip = {"both": str.strip, "left": str.lstrip, "right": str.rstrip}[self.side]
        if self.collapse:
            emit_on_text(code, lambda text: " ".join(text.split()))
        elif characters := self.characters:
            emit_on_text(code, lambda text: strip(text, characters))
        else:
            emit_on_text(code, strip)


class Case(FieldTransform):
    """Changes letter case, as Python's methods of these names do."""

    to: Literal["lower", "upper", "title", "capitalize", "casefold"]
    """The case that text gets."""

    def emit(self, code: Code) -> None:
        emit_on_text(code, getattr(str, self.to))


class Split(FieldTransform):
    """Cuts text into one flat list."""

    separator: NotEmpty = ","
    """Text to cut at, as it is."""
    pattern: PatternText | None = None
    """A regular expression, in place of `separator`."""
    trim: bool = True
    """Removes white space around each part."""
    keep_empty: bool = False
    """Keeps the parts that are empty."""
    timeout: Timeout = DEFAULT_TIMEOUT
    """Processor time for `pattern` on one text."""

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        if self.pattern is not None and "separator" in self.model_fields_set:
            raise problem("cannot go with `separator`", "pattern")
        return self

    def emit(self, code: Code) -> None:
        cut: Callable[[str], list[str]] = methodcaller("split", self.separator)
        if self.pattern is not None:
            cut = user_pattern(self.pattern, self.timeout).split
        trim, keep_empty = self.trim, self.keep_empty

        def split(text: object) -> list[str]:
            if not isinstance(text, str):
                refuse_other_than_text(text)
            parts = map(str.strip, cut(text)) if trim else cut(text)
            return [*parts] if keep_empty else [*filter(None, parts)]

        # A list stays flat, so a field that arrives already split comes out the same.
        def split_each(value: object) -> list[Any]:
            each = on_items(split, value)
            return [part for parts in each for part in ([None] if parts is None else parts)]

        fragment = """
            if isinstance(value, list):
                value = $split_each(value)
            elif value is not None and value is not MISSING:
                value = $split(value)
        """
        code.add(fragment, split=split, split_each=split_each)


class Replace(FieldTransform):
    """Replaces every match."""

    search: NotEmpty | None = None
    """Text to find as it is."""
    pattern: PatternText | None = None
    """A regular expression, in place of `search`."""
    replacement: str = Field(alias="with")
    r"""With `pattern`, `$1`, `\1` and `\g<name>` are groups, and `\$` is a dollar sign."""
    timeout: Timeout = DEFAULT_TIMEOUT
    """Processor time for `pattern` on one text."""

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        if (self.search is None) == (self.pattern is None):
            raise problem("needs either `search` (plain text) or `pattern` (a regular expression)")
        try:
            self._converter()
        except ValueError as error:
            raise problem(str(error), "with") from None
        return self

    def emit(self, code: Code) -> None:
        emit_on_text(code, self._converter())

    def _converter(self) -> Callable[[str], str]:
        if self.pattern is None:
            return methodcaller("replace", self.search, self.replacement)
        pattern = user_pattern(self.pattern, self.timeout)
        bounded = partial(pattern.replace, template := pattern.template(self.replacement))
        if not (quick := shortcut(pattern.compiled.pattern)):
            return bounded
        sub, longest = quick.pattern.sub, min(quick.longest, _SHORT)
        return lambda text: (
            sub(template, text) if len(text) <= longest and text.isascii() else bounded(text)
        )
