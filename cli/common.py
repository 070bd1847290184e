"""Arguments and wording that several commands share."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from headrace.cli.showing import inert

if TYPE_CHECKING:
    from headrace.core import Counts
    from headrace.dataflows import Job

JobFile = Annotated[Path, typer.Argument(metavar="JOB", help="The job file.", show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object instead.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what it would do.")]
Workers = Annotated[int, typer.Option(help="Worker processes.")]
Limit = Annotated[int | None, typer.Option(min=0, metavar="N", help="At most this many.")]

WHEN_TAKEN = "A running job takes them within seconds, and a stopped one at its next run."


def load(path: Path) -> "Job":
    from headrace.dataflows import Job

    # A step's module may print as it is imported.
    with redirect_stdout(sys.stderr):
        return Job.from_yaml(path)


def confirm(heading: str, effects: list[str], yes: bool) -> None:
    print(heading, *map(inert, effects), sep="\n  - ", file=sys.stderr)
    if not yes and not typer.confirm("Go ahead? (--yes skips this question)", err=True):
        raise typer.Abort


def count_lines(counts: "Counts") -> str:
    parts = {
        "read": {"redriven": counts.redriven, "replayed": counts.replayed},
        "delivered": {
            "with nothing to compare": counts.no_content,
            "tagged as near-duplicates": counts.near_tagged,
            "with too few words in dedup.near.field": counts.too_short,
        },
        "duplicate": {"were near-duplicates": counts.near_dropped},
        "filtered": {
            "suppressed after a failure": counts.suppressed,
            "superseded by a later record of their key": counts.superseded,
        },
    }
    remarks = {
        name: ", ".join(f"{count:,} {what}" for what, count in some.items() if count)
        for name, some in parts.items()
    }
    width = len(f"{counts.read:,}")
    lines = []
    for name in ("read", "delivered", "duplicate", "filtered", "dead_lettered", "pending"):
        if name == "pending" and not counts.pending:
            break
        remark = f"  ({remarks[name]})" if remarks.get(name) else ""
        lines.append(f"  {name.replace('_', '-'):14}{getattr(counts, name):>{width},}{remark}")
    return "\n".join(lines)
