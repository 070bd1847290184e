"""A labelled set of rules, and the order in which they run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain

from headrace.core.document import Document
from headrace.core.fields import MISSING, FieldName
from headrace.core.settings import Settings
from headrace.processors.rules.catalogue import (
    AnyFieldTransform,
    AnyRecordTransform,
    FieldConstraints,
    RecordConstraints,
)
from headrace.processors.rules.code import Code
from headrace.processors.rules.paths import WritableField
from headrace.processors.rules.plugin import Constraint
from headrace.processors.rules.values import shortened, shown
from headrace.processors.rules.violations import TransformFailed, ValidationFailed, Violation

# Python's own errors, which plugins may let through, quote the whole value.
_MAX_REASON = 400


class Validations(Settings):
    """Constraints by name, each with its options."""

    record: RecordConstraints = []
    """On the whole document."""
    field: dict[FieldName, FieldConstraints] = {}
    """On each of these fields."""

    def emit(self, code: Code) -> None:
        code.add("found = ()")
        if self.record:
            code.add("value = data")
            _emit_constraints(code, "", self.record)
        for field, constraints in self.field.items():
            code.read(field)
            _emit_constraints(code, field, constraints)
        code.add("if found: raise $failed(found)", failed=ValidationFailed)


def _emit_constraints(code: Code, field: str, constraints: list[Constraint]) -> None:
    def report(error: ValueError) -> tuple[Violation]:
        return (Violation(field, shortened(str(error), _MAX_REASON)),)

    for constraint in constraints:
        # Python compiles `if True` to nothing.
        header = "if value is not None:" if field and not constraint.checks_null else "if True:"
        with code.block("try:"), code.block(header):
            constraint.emit(code, field)
        code.add("except ValueError as error: found += $report(error)", report=report)


class Transforms(Settings):
    """Changes, each with its `plugin` and options."""

    record: list[AnyRecordTransform] = []
    """Of the whole document. These run first."""
    field: dict[WritableField, list[AnyFieldTransform]] = {}
    """Of each of these fields, in the order given."""

    @property
    def change_data(self) -> bool:
        return any(each.changes_data for each in chain(self.record, *self.field.values()))

    def emit(self, code: Code) -> None:
        for whole in self.record:
            with code.block("try:"):
                whole.emit(code)
            failure = partial(_failure, whole.plugin_name, MISSING)
            code.add("except ValueError as error: raise $failure(error) from None", failure=failure)
        for field, transforms in self.field.items():
            code.read(field, absent=MISSING)
            for transform in transforms:
                with _failing_on_value(code, f"{field}: {transform.plugin_name}"):
                    transform.emit(code)
            with (
                _failing_on_value(code, f"{field}: writing"),
                code.block("if value is not MISSING:"),
            ):
                code.write(field)


@contextmanager
def _failing_on_value(code: Code, action: str) -> Iterator[None]:
    with code.block("try:"):
        yield
    fragment = "except ValueError as error: raise $failure(value, error) from None"
    code.add(fragment, failure=partial(_failure, action))


def _failure(action: str, value: object, error: ValueError) -> TransformFailed:
    subject = "" if value is MISSING else f" on {shown(value)}"
    return TransformFailed(f"{action} failed{subject}: {shortened(str(error), _MAX_REASON)}")


class Definition(Settings):
    label: str | None = None
    """A description for people."""
    validations: Validations = Validations()
    """They see the document first, and all their violations are reported together."""
    transforms: Transforms = Transforms()
    """They change a document that has passed."""

    def compile(self) -> Callable[[Document], None]:
        """One function that keeps no state between documents."""
        code = Code()
        self.validations.emit(code)
        self.transforms.emit(code)
        return code.build()
