"""`headrace dataset`."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from headrace.cli import showing
from headrace.cli.common import AsJson, JobFile, Workers, Yes, confirm, count_lines, load

if TYPE_CHECKING:
    from headrace.dataflows.datasets import DatasetStatus


def list_(
    job_files: Annotated[
        list[Path], typer.Argument(metavar="JOB...", help="Job files. Streams are passed over.")
    ],
    as_json: AsJson = False,
) -> None:
    """Show the status of datasets."""
    from headrace.core import ConfigError
    from headrace.dataflows import datasets

    found = [datasets.status(job) for job in map(load, job_files) if job.is_dataset]
    if not found:
        raise ConfigError("no job file given has `mode: snapshot`, so none is a dataset")
    if as_json:
        print(showing.as_json({"datasets": found}))
        return
    rows = [("dataset", "status", "rows", "invalid", "published"), *map(_row, found)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, "<<>><", widths, strict=True)
        print("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip())
    for each in found:
        if each.problem:
            print(f"\n{each.name}: {each.problem}", *each.report.lines(5), sep="\n  ")


def report(job_file: JobFile, as_json: AsJson = False) -> None:
    """Show a dataset's invalid rows, by file, line and field."""
    from headrace.dataflows import datasets

    found = datasets.status(load(job_file))
    if as_json:
        print(showing.as_json(found))
        return
    print(f"{found.name}: {_state(found)}, {found.report.invalid_rows:,} invalid row(s)")
    if found.problem:
        print(found.problem)
    by_field = [f"{field} ({count:,})" for field, count in found.report.by_field.items()]
    for line in found.report.lines():
        print(f"  {line}")
    if by_field:
        print("By field:", ", ".join(by_field))


def reprocess(job_file: JobFile, workers: Workers = 1, as_json: AsJson = False) -> None:
    """Validate, process and publish a dataset again, whether or not it has changed."""
    from headrace.cli.progress import showing_progress
    from headrace.dataflows import datasets
    from headrace.dataflows.tracker import Tracker

    job, tracker = load(job_file), Tracker()
    try:
        with showing_progress(job.name, tracker, True):
            summary = datasets.reprocess(job, workers=workers, tracker=tracker)
    finally:
        if as_json and job.is_dataset:
            print(showing.as_json(datasets.status(job)))
    if not as_json:
        print(f"{job.name}: {_state(datasets.status(job))}", count_lines(summary.counts), sep="\n")


def delete(job_file: JobFile, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete a dataset with what it has published. Its source and job file stay."""
    from headrace.dataflows import datasets
    from headrace.dataflows.datasets.record import path_of

    job = load(job_file)
    effects = [
        *(f"remove what it has published in {each}" for each in job.destinations),
        f"remove its invalid rows in {job.outputs[-1]}",
        f"forget its status and report in {path_of(job).parent}",
    ]
    confirm(f"Deleting {job.name} will:", effects, yes)
    datasets.delete(job)
    if as_json:
        print(showing.as_json({"name": job.name, "deleted": True}))
    else:
        print(f"{job.name} has been deleted.")


def _state(status: "DatasetStatus") -> str:
    return status.state.replace("_", " ") + (" (running)" if status.running else "")


def _row(status: "DatasetStatus") -> tuple[str, str, str, str, str]:
    rows, when = "-", "never"
    if published := status.published:
        rows = f"{published.counts.delivered:,}"
        when = f"{datetime.fromtimestamp(published.at):%Y-%m-%d %H:%M:%S}"
    return status.name, _state(status), rows, f"{status.report.invalid_rows:,}", when


COMMANDS: dict[str, Callable[..., None]] = {
    "list": list_,
    "report": report,
    "reprocess": reprocess,
    "delete": delete,
}
