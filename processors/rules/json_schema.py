"""The JsonSchema constraint."""

from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

import jsonschema_rs
import msgspec
from pydantic import Field, RootModel, model_validator

from headrace.core import codec, settings_file
from headrace.core.settings import LocalPath, base_folder, problem
from headrace.processors.rules.code import Code
from headrace.processors.rules.patterns import DEFAULT_TIMEOUT, Timeout
from headrace.processors.rules.plugin import Constraint, Verdict, emit_check
from headrace.processors.rules.schema_patterns import LINEAR, Backtracking
from headrace.processors.rules.values import JsonValue, shortened, shown
from headrace.processors.rules.violations import Violation, fill

_MASK = "\0value\0"
_MAX_MESSAGE = 300
# Exact arithmetic on a number such as 1e999999999 would take for ever.
_MAX_EXPONENT = 10_000


class JsonSchema(Constraint):
    """A field or the record fits a JSON Schema."""

    inline: JsonValue = Field(None, alias="schema")
    """The schema itself."""
    file: LocalPath | None = None
    """A JSON or YAML file with it, in place of `schema`."""
    formats: bool = True
    """Whether `format` is checked."""
    message: str = "{{ error }}"
    """For each violation."""
    timeout: Timeout = DEFAULT_TIMEOUT
    """For one document, if a pattern has a lookaround or a backreference."""

    # Files are read with the settings, so that workers need none of them.
    _address: str = ""
    _schemas: dict[str, Any] = {}

    @model_validator(mode="after")
    def _load(self) -> Self:
        if (self.inline is None) == (self.file is None):
            raise problem("needs either `schema` or `file`")
        place = "file" if self.file else "schema"
        self._address = (self.file or base_folder() / "inline-schema").resolve().as_uri()
        if not self.file:
            self._schemas[self._address] = self.inline
        try:
            self._compile()
        except jsonschema_rs.ValidationError as error:
            at = error.instance_path
            where = f"at {'/'.join(map(str, at))}: " if self.file and at else ""
            message = shortened(error.message, _MAX_MESSAGE).replace(_MASK, shown(error.instance))
            raise problem(f"{where}{message}", place, *([] if self.file else at)) from None
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise problem(str(error), place) from None
        return self

    def emit(self, code: Code, field: str) -> None:
        validator, backtracking = self._compile()

        def judge(value: Any) -> Verdict:
            if backtracking:
                with backtracking.bounded(value):
                    return list(self._violations(validator, value)) or None
            return None if validator.is_valid(value) else list(self._violations(validator, value))

        def check(value: Any) -> Verdict:
            try:
                return judge(value)
            except ValueError as error:
                if "Unsupported type" not in str(error):
                    raise
            return judge(_plain(value))

        emit_check(code, field, check)

    def _compile(self) -> tuple[jsonschema_rs.Validator, Backtracking | None]:
        schema = self._retrieve(self._address)
        if not isinstance(schema, dict | bool):
            raise ValueError("a schema should be a mapping of keywords")
        options: dict[str, Any] = {
            "base_uri": self._address,
            "retriever": self._retrieve,
            "validate_formats": self.formats,
            "mask": _MASK,
        }
        try:
            return jsonschema_rs.validator_for(schema, pattern_options=LINEAR, **options), None
        except jsonschema_rs.ValidationError:
            # Perhaps a lookaround or a backreference. Any other fault is raised again here.
            backtracking = Backtracking(self._schemas.values(), self.timeout)
            options |= backtracking.options
            return jsonschema_rs.validator_for(schema, **options), backtracking

    def _retrieve(self, address: str) -> Any:
        """Takes the place of the library's own retriever, which would use the network."""
        if address not in self._schemas:
            parts = urlsplit(address)
            if parts.scheme != "file" or parts.netloc:
                raise ValueError("remote schemas are never fetched. Save a copy and refer to that.")
            self._schemas[address] = _read(Path(unquote(parts.path)))
        return self._schemas[address]

    def _violations(self, validator: jsonschema_rs.Validator, value: Any) -> Iterator[Violation]:
        for error in validator.iter_errors(value):
            path = list(error.instance_path)
            text = shortened(error.message, _MAX_MESSAGE).replace(_MASK, shown(error.instance))
            if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Required):
                path, text = [*path, error.kind.property], "is required"
            field = ".".join(shortened(str(part)) for part in path)
            yield Violation(field, fill(self.message, {"error": text}))


def _read(file: Path) -> Any:
    if not file.is_file():
        raise ValueError(f"there is no file {file}")
    if file.suffix in (".yaml", ".yml"):
        return settings_file.load(RootModel[JsonValue], file).root
    try:
        return _decode(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ValueError(f"{file} cannot be read as JSON: {error}") from None


def _exact(text: str) -> Decimal:
    number = Decimal(text)
    if abs(number.adjusted()) > _MAX_EXPONENT:
        raise ValueError(f"holds {shortened(text)}, whose exponent is too large to check")
    return number


_decode = msgspec.json.Decoder(float_hook=_exact).decode


def _plain(value: Any) -> Any:
    """The value as a destination would get it, in types that the library takes."""
    return _decode(codec.encode(value))
