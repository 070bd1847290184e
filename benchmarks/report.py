"""The two tables: what each contender did, and Headrace's ratios against their targets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from benchmarks.measure import Result


@dataclass(frozen=True)
class Target:
    """`subject` should reach `ratio` times the documents per second of `baseline`."""

    subject: str
    baseline: str
    ratio: float


def median(results: Sequence[Result]) -> Result:
    """Of two in the middle, the slower."""
    return sorted(results, key=lambda result: result.rate)[(len(results) - 1) // 2]


def render(rounds: Mapping[str, Sequence[Result]], targets: Sequence[Target]) -> str:
    """Markdown. A contender is represented by its median round."""
    ranked = {name: sorted(each, key=lambda result: result.rate) for name, each in rounds.items()}
    medians = {name: median(results) for name, results in rounds.items()}
    header = ["Contender", "Docs/s", "Range", "Timed docs", "CPU µs/doc", "Peak MB", "Whole run"]
    parts = [table(header, [_row(name, medians[name], ranked[name]) for name in ranked])]
    notes = [note for name, result in medians.items() for note in _notes(name, result)]
    if notes:
        parts.append("\n".join(notes))
    ratios = [
        _ratio(target, medians[target.subject].rate / medians[target.baseline].rate)
        for target in targets
        if target.subject in medians and target.baseline in medians
    ]
    if ratios:
        parts.append(table(["Contender", "Beside", "Ratio", "Target", "Verdict"], ratios))
    return "\n\n".join(parts)


def _row(name: str, median: Result, ranked: Sequence[Result]) -> list[str]:
    return [
        name,
        f"{median.rate:,.0f}",
        f"{ranked[0].rate:,.0f} to {ranked[-1].rate:,.0f}" if len(ranked) > 1 else "one round",
        f"{median.documents:,}",
        f"{median.cpu_seconds / median.documents * 1e6:.1f}",
        f"{median.peak_anonymous_bytes / 1e6:,.0f}",
        f"{median.whole_seconds:.1f} s",
    ]


def _notes(name: str, result: Result) -> list[str]:
    notes = [f"- {name}: {label}: {value:,.1f}" for label, value in result.figures.items()]
    if result.cut_off:
        notes.append(f"- {name} was cut off at the time limit; what it wrote was checked and timed")
    return notes


def _ratio(target: Target, ratio: float) -> list[str]:
    verdict = "met" if ratio >= target.ratio else "missed"
    return [target.subject, target.baseline, f"{ratio:.2f}x", f"{target.ratio:g}x", verdict]


def table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
