"""The base of every configuration model, and the value types that they share."""

import difflib
import re
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from headrace.core import secrets

reading_from: ContextVar[Path | None] = ContextVar("reading_from", default=None)
"""The folder of the file whose settings are being validated."""


def base_folder() -> Path:
    """Where relative paths start: at the file being read, else at the working directory."""
    return reading_from.get() or Path.cwd()


def problem(message: str, *place: str | int) -> ValidationError:
    """An error for a validator to raise about the key at `place`, below the value it checks."""
    error = PydanticCustomError("setting", "{message}", {"message": message})
    details = InitErrorDetails(type=error, loc=place, input=None)
    return ValidationError.from_exception_data("settings", [details], hide_input=True)


def suggest(name: object, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or all of them."""
    by_case = {choice.lower(): choice for choice in valid}
    if nearest := difflib.get_close_matches(str(name).lower(), by_case, n=1):
        return f"Did you mean {by_case[nearest[0]]!r}?"
    return f"Choose from: {', '.join(sorted(by_case.values()))}." if by_case else "Remove it."


class Settings(BaseModel):
    """A typed section of a job file. Unknown keys are refused, with the nearest valid name."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            secrets.notice("", given)
            valid = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in valid and cls.model_config["extra"] == "forbid":
                    raise problem(f"unknown key. {suggest(key, valid)}", str(key))
        return given


DURATION = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d|w)?")
SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def _to_seconds(given: object) -> object:
    if not isinstance(given, str):
        return given
    if not (match := DURATION.fullmatch(given.strip())):
        raise ValueError(f"{given!r} is not a duration. Write it like 250ms, 30s, 5m, 12h or 30d.")
    return float(match[1]) * SECONDS_IN[match[2] or "s"]


def as_list(given: object) -> object:
    return [given] if isinstance(given, str) else given


Seconds = Annotated[float, BeforeValidator(_to_seconds), Field(ge=0, lt=1e10)]
"""A duration: a number of seconds, or text such as `250ms` or `30d`."""

Names = Annotated[list[str], BeforeValidator(as_list)]
"""A list of names; a single one needs no brackets."""

LocalPath = Annotated[Path, AfterValidator(lambda path: base_folder() / path.expanduser())]
"""A path, made absolute from `base_folder()`."""
