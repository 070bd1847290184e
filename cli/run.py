"""`headrace run`."""

import json
import logging
import sys
from contextlib import ExitStack
from itertools import starmap
from typing import TYPE_CHECKING, Annotated

import typer

from headrace.cli.common import AsJson, JobFile, Workers, count_lines, load
from headrace.cli.showing import counted

if TYPE_CHECKING:
    from headrace.dataflows import Job, Summary

log = logging.getLogger(__name__)


def run(
    job_file: JobFile,
    workers: Workers = 1,
    drain: Annotated[
        bool, typer.Option("--drain", help="End at the offsets that Kafka has at the start.")
    ] = False,
    http: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT",
            help="Serve the console, /metrics, /healthz and /readyz. A port alone means loopback.",
        ),
    ] = None,
    hosts: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT,...",
            envvar="HEADRACE_HOSTS",
            help="Share the job with these hosts, this one included. Keep their ports private.",
        ),
    ] = None,
    host_index: Annotated[
        int | None,
        typer.Option(metavar="N", help="Which of --hosts this is, from 0, if that is not plain."),
    ] = None,
    timings: Annotated[
        bool, typer.Option("--timings", help="Add each step's timing to the summary.")
    ] = False,
    timings_csv: Annotated[
        typer.FileTextWrite | None,
        typer.Option(metavar="FILE", help="Write each step's timing as CSV.", lazy=False),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a job. Files end by themselves; a Kafka source runs until it is stopped."""
    import headrace.dataflows as dataflows
    from headrace.cli.progress import showing_progress
    from headrace.console.control import offering
    from headrace.core import ConfigError, HeadraceError, usage
    from headrace.dataflows.tracker import Tracker

    job, tracker = load(job_file), Tracker()

    def report(summary: "Summary") -> None:
        if timings_csv:
            timings_csv.write(summary.timings.csv())
        spent = usage.by_model(tracker.usage)
        if as_json:
            facts = {"complete": summary.complete, "seconds": round(summary.seconds, 3)}
            facts["pending"] = summary.pending
            extra: dict[str, object] = {"timings": summary.timings.as_dict()} if timings else {}
            extra |= {"usage": spent} if spent else {}
            print(json.dumps({**summary.counts.as_dict(), **facts, **extra}))
        else:
            print(_readable(job, summary), *starmap(_usage_line, spent.items()), sep="\n")
            if timings and summary.timings:
                print(f"\n{summary.timings.table()}")
        sys.stdout.flush()

    try:
        with ExitStack() as stack:
            stack.enter_context(offering(job, tracker))
            if http:
                from headrace.console.server import serving_run

                stack.enter_context(serving_run(http, job_file, job, tracker))
            is_finite = drain or not job.source.is_endless
            stack.enter_context(showing_progress(job.name, tracker, is_finite))
            summary = dataflows.run(
                job,
                workers=workers,
                drain=drain,
                tracker=tracker,
                hosts=hosts.split(",") if hosts else (),
                host_index=host_index,
            )
    except HeadraceError as error:
        if tracker.counts.read or tracker.usage or (as_json and not isinstance(error, ConfigError)):
            report(tracker.summary())
        raise
    report(summary)
    if summary.counts.no_content:
        log.warning(
            "%s documents had none of the fields that dedup compares, so none was a duplicate",
            f"{summary.counts.no_content:,}",
        )


def _usage_line(model: str, spent: dict[str, int]) -> str:
    read, written = spent["prompt_tokens"], spent["completion_tokens"]
    parts = [
        f"{model}: {read + written:,} tokens ({read:,} in, {written:,} out) "
        f"in {counted(spent['requests'], 'request')}",
        spent["cache_hits"] and counted(spent["cache_hits"], "cache hit"),
        spent["cache_faults"] and counted(spent["cache_faults"], "cache fault"),
    ]
    return ", ".join(str(part) for part in parts if part)


def _readable(job: "Job", summary: "Summary") -> str:
    counts = summary.counts
    ending = "finished in" if summary.complete else "stopped after"
    lines = [f"{job.name} {ending} {summary.seconds:.1f} s", count_lines(counts)]
    is_published = summary.complete or not job.is_dataset
    if counts.delivered and is_published:
        lines.append(f"Delivered to {', '.join(map(str, job.destinations))}")
    if counts.dead_lettered and is_published:
        lines.append(f"Dead letters are in {job.outputs[-1]}")
    if summary.pending:
        lines.append(f"{summary.pending:,} more are pending, for the next run to try again")
    if summary.complete and not counts.read:
        lines.append(
            "The dataset is up to date. `headrace dataset reprocess` builds it again."
            if job.is_dataset
            else "There was nothing new to read. `headrace reset` starts afresh."
        )
    return "\n".join(lines)
