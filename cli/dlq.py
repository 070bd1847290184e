"""`headrace dlq`."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from enum import StrEnum
from functools import wraps
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from headrace.cli import showing
from headrace.cli.common import WHEN_TAKEN, AsJson, DryRun, JobFile, Limit, load
from headrace.cli.showing import counted, inert, moment, read_time

if TYPE_CHECKING:
    from headrace.core.batch import Origin
    from headrace.dataflows.repair.letters import Causes, Letter, Selection

_SHOWN_WITHOUT_IDS = 5
_ROWS_AT_ONCE = 200


class State(StrEnum):
    new = "new"
    queued = "queued"
    redriven = "redriven"


def _selection(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID...]", help="As `list` gives them.")
    ] = None,
    step: Annotated[
        str | None, typer.Option(metavar="NAME", help="Failed in this step or stage.")
    ] = None,
    error: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The error's type or message contains this.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Failed at or after this time, or 2h ago.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Failed before this time.")
    ] = None,
) -> "Selection":
    from headrace.dataflows.repair.letters import Selection

    times = read_time(since, "--since"), read_time(until, "--until")
    return Selection(ids or (), step, error, *times)


def _selecting(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of `_selection` in place of its second parameter."""
    options = inspect.signature(_selection).parameters
    job_file, _, *others = inspect.signature(command).parameters.values()

    @wraps(command, assigned=("__name__", "__doc__"))
    def selecting(**given: Any) -> None:
        command(selection=_selection(**{name: given.pop(name) for name in options}), **given)

    vars(selecting)["__signature__"] = inspect.Signature([job_file, *options.values(), *others])
    return selecting


def list_(
    job_file: JobFile,
    selection: "Selection",
    state: Annotated[State | None, typer.Option(help="Whether a redrive has taken it.")] = None,
    limit: Limit = None,
    summary: Annotated[bool, typer.Option("--summary", help="Only the causes.")] = False,
    as_json: AsJson = False,
) -> None:
    """List a job's dead letters, and sum all of them up by cause."""
    from headrace.dataflows.repair.corrections import brief
    from headrace.dataflows.repair.letters import Causes, letters

    job, causes = load(job_file), Causes()
    found = letters(job, replace(selection, state=state.value if state else None))
    start = '{"letters":[' if as_json else f"{'ID':11} {'STATE':8} {'FAILED':20}  FROM, AND WHY\n"
    between = "," if as_json else ""

    def row(letter: "Letter") -> str:
        causes.add(letter)
        return showing.as_json(brief(letter)) if as_json else _row(letter)

    rows = map(row, islice(found, 0 if summary else limit))
    while some := between.join(islice(rows, _ROWS_AT_ONCE)):
        print(start, some, sep="", end="")
        start = between
    has_rows = bool(causes.total)
    for letter in found:
        causes.add(letter)
    if as_json:
        rest = {"total": causes.total, "new": causes.new, "causes": causes.ranked()}
        print("]," if has_rows else '{"letters":[],', showing.as_json(rest)[1:], sep="")
        return
    heading = f"{counted(causes.total, 'dead letter')} in {job.outputs[-1]}"
    print("\n" * has_rows + heading + f", {causes.new:,} not redriven" * bool(causes.total))
    _print_causes(causes)


def show(
    job_file: JobFile, selection: "Selection", limit: Limit = None, as_json: AsJson = False
) -> None:
    """Show dead letters in full: those named, or else the latest five."""
    from headrace.dataflows.repair.corrections import in_full
    from headrace.dataflows.repair.letters import latest

    job = load(job_file)
    count = limit if limit is not None else len(selection.ids) or _SHOWN_WITHOUT_IDS
    found = latest(job, count, selection)
    if as_json:
        print(showing.as_json({"letters": list(map(in_full, found))}))
    else:
        print("\n\n".join(map(_described, found)) or f"No such dead letters in {job.outputs[-1]}")


def export(job_file: JobFile, selection: "Selection", limit: Limit = None) -> None:
    """Print the letters that are not redriven yet, one a line, to edit for `redrive --from`."""
    from headrace.dataflows.repair.corrections import to_edit
    from headrace.dataflows.repair.letters import letters

    job, count, write = load(job_file), 0, sys.stdout.buffer.write
    is_json = job.source.decoder(job.connect()[0]) is None
    for letter in islice(letters(job, replace(selection, state="new")), limit):
        count += 1
        write(showing.json_bytes(to_edit(letter, is_json)) + b"\n")
    sys.stdout.flush()
    print(f"Exported {counted(count, 'dead letter')} that no redrive has taken", file=sys.stderr)


def redrive(
    job_file: JobFile,
    selection: "Selection",
    limit: Limit = None,
    corrected: Annotated[
        Path | None,
        typer.Option(
            "--from",
            metavar="FILE",
            help="Corrected content: edited lines of `export`, or the document for one ID.",
        ),
    ] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Queue dead letters for the job to take again, each once, whether it is running or not."""
    from headrace.dataflows.repair.corrections import read_file
    from headrace.dataflows.repair.redrive import redrive

    job = load(job_file)
    corrections = read_file(corrected, list(selection.ids)) if corrected else None
    done = redrive(job, selection, limit=limit, dry_run=dry_run, corrections=corrections)
    if as_json:
        facts = {"queued": done.queued, **vars(done), "causes": done.causes.ranked()}
        print(showing.as_json({**facts, "dry_run": dry_run}))
        return
    mended = f", {done.corrected:,} with corrected content" * bool(done.corrected)
    print(f"{'Would queue' if dry_run else 'Queued'} {counted(done.queued, 'dead letter')}{mended}")
    _print_causes(done.causes)
    if done.already_taken:
        print(f"Left out {done.already_taken:,} that an earlier redrive has taken.")
    if done.cut:
        named = ", ".join(done.cut_ids) + ", ..." * (done.cut > len(done.cut_ids))
        print(f"Left out {done.cut:,} whose whole record is neither in the letter nor to be had")
        print(f"from the source: {named}. Give their content with --from.")
    if done.has_more:
        print("There are more; run this again for them.")
    if done.request:
        print(WHEN_TAKEN)


def _row(letter: "Letter") -> str:
    stored, record = letter.stored, letter.stored.letter
    why = inert(f"{_place(record.origin)}  {str(record.error)[:160]}")
    return f"{letter.id.ljust(11)} {letter.state.ljust(8)} {moment(stored.failed_at)}  {why}\n"


def _place(origin: "Origin") -> str:
    if origin.partition is None:
        return f"{origin.topic}:{origin.offset}"
    return f"{origin.topic}/{origin.partition}@{origin.offset}"


def _stamp(milliseconds: int) -> str:
    try:
        return moment(datetime.fromtimestamp(milliseconds / 1000, UTC))
    except (ValueError, OverflowError, OSError):  # A wild one may be why the record failed.
        return f"{milliseconds} ms"


def _print_causes(causes: "Causes") -> None:
    for cause in causes.ranked():
        why = inert(f"{cause.step}: {cause.type}: {cause.message[:160]}")
        print(f"  {cause.count:>{len(f'{causes.total:,}')},}  {why}  (such as {cause.example})")


def _described(letter: "Letter") -> str:
    def text(data: bytes | None) -> str:
        return "(none)" if data is None else data.decode(errors="backslashreplace")

    record, origin = letter.stored.letter, letter.stored.letter.origin
    facts = [
        ("failed", moment(letter.stored.failed_at)),
        ("from", _place(origin)),
        ("stamped", record.timestamp and _stamp(record.timestamp)),
        ("error", record.error),
        ("remote", record.error.address),
        ("tried", f"{counted(origin.attempts, 'attempt')}, {counted(origin.redrives, 'redrive')}"),
        ("key", record.key and text(record.key)),
        *(("header", f"{name}: {text(value)}") for name, value in record.headers),
        ("value" if letter.stored.is_whole else "value, cut", text(record.value)),
        *(("" if n else "stack", line) for n, line in enumerate(record.error.stack.splitlines())),
    ]
    lines = (f"  {name:11}{inert(fact)}" for name, fact in facts if fact)
    return "\n".join([f"{letter.id} ({letter.state})", *lines])


COMMANDS = {
    "list": _selecting(list_),
    "show": _selecting(show),
    "export": _selecting(export),
    "redrive": _selecting(redrive),
}
