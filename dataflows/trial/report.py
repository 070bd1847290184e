"""A trial as text or JSON. Sample text cannot steer the terminal, and secrets are masked."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import UNSET

from headrace.core import codec, secrets
from headrace.dataflows.trial.expectations import Mismatch
from headrace.dataflows.trial.hints import Hint
from headrace.dataflows.trial.lane import Verdict
from headrace.dataflows.trial.run import Trial
from headrace.dataflows.trial.trace import Change, StepTrace

_WIDTH = 60
_CONTEXT = 15
_MOST_PAIRS = 3
_BARE_NAME = re.compile(r"[A-Za-z_$][\w.$-]*")


def as_json(trial: Trial, mismatches: Sequence[Mismatch] | None) -> str:
    whole = {
        **trial.counts.as_dict(),
        "stopped": trial.stopped,
        "samples": trial.samples,
        "hints": trial.hints,
        **({} if mismatches is None else {"mismatches": mismatches}),
    }
    return _printable(codec.encode(_masked(codec.parse(codec.encode(whole)))).decode())


def sample_lines(sample: Verdict, unit: str) -> list[str]:
    """`unit` is what a sample's number counts."""
    lines = [f"{unit} {sample.line}: {_outcome(sample, unit)}"]
    for step in sample.steps:
        lines += _step_lines(step)
    if sample.error:
        lines.append(f"  {sample.error}")
    return list(map(one_line, lines))


def hint_lines(hint: Hint, unit: str) -> list[str]:
    pairs = ", ".join(f"{first} and {second}" for first, second in hint.pairs[:_MOST_PAIRS])
    if (more := len(hint.pairs) - _MOST_PAIRS) > 0:
        pairs += f" (and {more:,} more)"
    lines = [f"{unit.capitalize()}s {pairs} differ only in {', '.join(hint.fields)}."]
    for setting, names in hint.dedup.items():
        listed = ", ".join(n if _BARE_NAME.fullmatch(n) else json.dumps(n) for n in names)
        lines.append(f"  To count them as duplicates, set dedup.{setting}: [{listed}]")
    return list(map(one_line, lines))


def mismatch_lines(mismatch: Mismatch, unit: str) -> list[str]:
    place = "" if mismatch.line is None else f"{unit} {mismatch.line}: "
    changes = (f"  {_change(change)}" for change in mismatch.changes)
    return list(map(one_line, [place + mismatch.problem, *changes]))


def _printable(text: str) -> str:
    """With JSON's escapes for control and format characters, line breaks included."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)


def _outcome(sample: Verdict, unit: str) -> str:
    text = sample.outcome.replace("_", "-")
    if sample.near_duplicate_of:
        how = "tagged as near" if sample.outcome == "delivered" else "near"
        text += f", {how} {unit} {sample.near_duplicate_of} (similarity {sample.similarity:.2f})"
    elif sample.duplicate_of:
        text += f" of {unit} {sample.duplicate_of}"
    if len(sample.data) > 1:
        text += f" as {len(sample.data)} documents"
    if sample.attempts > 1:
        text += f" after {sample.attempts} attempts"
    if sample.no_content:
        text += " (nothing for dedup to compare)"
    if sample.outcome == "filtered" and sample.error:
        text += " (a suppressed failure)"
    return text


def _step_lines(step: StepTrace) -> Iterator[str]:
    details: list[str] = []
    if len(step.changes) == 1:
        details += map(_change, step.changes[0])
    else:
        for number, changes in enumerate(step.changes, 1):
            details.append(f"document {number}{'' if changes else ': no change'}")
            details += (f"  {_change(change)}" for change in changes)
    details += (f"result {name}: {_short(_json(value))}" for name, value in step.result.items())
    for index, labels in step.labels.items():
        spans = ", ".join(f"{each['field']}[{each['start']}:{each['end']}]" for each in labels)
        details.append(f"{len(labels)} label(s) {index}: {_short(spans)}")
    remark = ": skipped it" if not step.changes else "" if details else ": no change"
    yield f"  {step.name}{remark}"
    yield from (f"    {detail}" for detail in details)


def _change(change: Change) -> str:
    if change.before is UNSET:
        return f"+ {change.field}: {_short(_json(change.after))}"
    if change.after is UNSET:
        return f"- {change.field}: {_short(_json(change.before))}"
    before, after = _json(change.before), _json(change.after)
    if max(len(before), len(after)) > _WIDTH:  # Show where they part.
        pairs = enumerate(zip(before, after, strict=False))
        same = next((at for at, (a, b) in pairs if a != b), min(len(before), len(after)))
        if same > 2 * _CONTEXT:
            before, after = (f"...{text[same - _CONTEXT :]}" for text in (before, after))
    return f"~ {change.field}: {_short(before)} -> {_short(after)}"


def _json(value: Any) -> str:
    # Masked first: cutting a secret would hide it from the search.
    return secrets.redact(codec.encode(value).decode())


def _short(text: str) -> str:
    return text if len(text) <= _WIDTH else f"{text[: _WIDTH - 3]}..."


def one_line(line: str) -> str:
    return _printable(secrets.redact(line))


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {_masked(name): _masked(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_masked(item) for item in value]
    return secrets.redact(value) if isinstance(value, str) else value
