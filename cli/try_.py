"""`headrace try`."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from headrace.cli.common import AsJson, JobFile, count_lines, load


def try_(
    job_file: JobFile,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="Samples: JSON Lines, or an object or array in a .json file."
        ),
    ],
    expect: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Check the outcomes in this file; exit 1 if they differ."
        ),
    ] = None,
    key: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Give each sample this field as its key.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what sample records would become, step by step. Writes nothing."""
    from headrace.core import RunAborted
    from headrace.dataflows.trial import report
    from headrace.dataflows.trial.expectations import mismatches, read_expectations
    from headrace.dataflows.trial.run import try_job
    from headrace.dataflows.trial.samples import is_one_value

    gc.set_threshold(100_000)  # Nearly all that a trial makes is kept for its report.
    expected = read_expectations(expect) if expect else None
    with _without_traces():
        trial = try_job(load(job_file), file, key)
    wrong = mismatches(trial.samples, expected) if expected else None

    unit = "sample" if is_one_value(file) else "line"
    if as_json:
        print(report.as_json(trial, wrong))
    else:
        for sample in trial.samples:
            print("\n".join(report.sample_lines(sample, unit)))
        print(f"\n{count_lines(trial.counts)}")
        for hint in trial.hints:
            print("", *report.hint_lines(hint, unit), sep="\n")
        if expected and not wrong:
            print(f"\nAll {len(expected):,} expectation(s) are met.")
    sys.stdout.flush()
    for mismatch in wrong or ():
        print("Mismatch:", "\n".join(report.mismatch_lines(mismatch, unit)), file=sys.stderr)
    if trial.stopped:
        raise RunAborted(report.one_line(f"a run would stop here: {trial.stopped}"))
    if wrong:
        raise typer.Exit(1)


@contextmanager
def _without_traces() -> Iterator[None]:
    """Steps leave no __pycache__ beside the job, and what they print stays out of the report."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.dont_write_bytecode = before
