"""Holds a trial against the outcomes that its user expects."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

from msgspec import Struct
from pydantic import BeforeValidator, PositiveInt

from headrace.core import codec, settings_file
from headrace.core.errors import ConfigError, InvalidRecord
from headrace.core.outcomes import Outcome
from headrace.core.settings import Settings
from headrace.dataflows.trial.lane import Verdict
from headrace.dataflows.trial.samples import read_samples
from headrace.dataflows.trial.trace import Change, differences


class Expectation(Settings):
    """One line of the file that `headrace try --expect` takes."""

    line: PositiveInt | None = None
    """Of the sample. Without it, the sample after the last one named."""
    outcome: Annotated[Outcome, BeforeValidator(lambda given: str(given).replace("-", "_"))]
    """What should become of the sample."""
    duplicate_of: PositiveInt | None = None
    """The line of the delivered copy."""
    near_duplicate_of: PositiveInt | None = None
    """The line of the sample that it is near to, whether it is tagged or dropped."""
    error: str | None = None
    """A part of the error's text."""
    data: dict[str, Any] | list[dict[str, Any]] | None = None
    """The whole output: one document, or a list of them."""


class Mismatch(Struct):
    line: int | None
    problem: str
    changes: list[Change] = []
    """From the expected output to the real one."""


def read_expectations(path: Path) -> list[Expectation]:
    expected = []
    for batch in read_samples(path, path.name, codec.MAX_RECORD_BYTES):
        for line, value in zip(batch.offsets, batch.values, strict=True):
            try:
                expected.append(settings_file.validate(Expectation, codec.decode(value or b"")))
            except (ConfigError, InvalidRecord) as error:
                raise ConfigError(f"{path}:{line}: {error}") from None
    if not expected:
        raise ConfigError(f"{path} holds no expectations")
    return expected


def mismatches(samples: Sequence[Verdict], expected: Sequence[Expectation]) -> list[Mismatch]:
    """Samples may go unchecked only if some expectation names its line."""
    places = {sample.line: place for place, sample in enumerate(samples)}
    found, place = [], -1
    for number, each in enumerate(expected, 1):
        if each.line is not None and each.line not in places:
            found.append(Mismatch(each.line, "has an expectation, but no sample"))
            continue
        place = place + 1 if each.line is None else places[each.line]
        if place < len(samples):
            found += _compare(samples[place], each)
        else:
            found.append(Mismatch(None, f"expectation {number} comes after the last sample"))
    if all(each.line is None for each in expected):
        found += [Mismatch(sample.line, "has no expectation") for sample in samples[place + 1 :]]
    return found


def _compare(sample: Verdict, expected: Expectation) -> Iterator[Mismatch]:
    line, error = sample.line, str(sample.error or "")
    if sample.outcome != expected.outcome:
        cause = f" ({error})" if error else ""
        yield Mismatch(line, f"expected {expected.outcome}, got {sample.outcome}{cause}")
        return
    if expected.duplicate_of not in (None, sample.duplicate_of):
        got = sample.duplicate_of or "none"
        yield Mismatch(line, f"expected a duplicate of {expected.duplicate_of}, got {got}")
    if expected.near_duplicate_of not in (None, sample.near_duplicate_of):
        wish, got = expected.near_duplicate_of, sample.near_duplicate_of or "none"
        yield Mismatch(line, f"expected a near-duplicate of {wish}, got {got}")
    if expected.error is not None and not (error and expected.error in error):
        yield Mismatch(line, f'expected an error with "{expected.error}", got {error or "none"}')
    if expected.data is None:
        return
    wanted = [expected.data] if isinstance(expected.data, dict) else expected.data
    if len(wanted) != len(sample.data):
        yield Mismatch(line, f"expected {len(wanted)} document(s), got {len(sample.data)}")
        return
    for number, pair in enumerate(zip(wanted, sample.data, strict=True), 1):
        if changes := list(differences(*pair)):
            which = f"document {number}" if len(wanted) > 1 else "the output"
            yield Mismatch(line, f"{which} differs (expected -> got)", changes)
