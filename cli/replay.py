"""`headrace replay`."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from headrace.cli.common import WHEN_TAKEN, DryRun, JobFile, Yes, confirm, load
from headrace.cli.showing import counted, moment, read_time

if TYPE_CHECKING:
    from headrace.dataflows import Job
    from headrace.dataflows.repair.replay import Replay, Stretch

_MOST_ROWS = 20


def replay(
    job_file: JobFile,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Timestamps from this one on, or 2h ago.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Timestamps before this one.")
    ] = None,
    offsets: Annotated[
        str | None,
        typer.Option(
            "--offsets", "--lines", metavar="FIRST-LAST", help="Both included; either may be left."
        ),
    ] = None,
    topics: Annotated[
        list[str] | None, typer.Option("--topic", "--file", metavar="NAME", help="Only this one.")
    ] = None,
    partitions: Annotated[
        list[int] | None, typer.Option("--partition", metavar="N", help="Only this one.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="All that it has read.")] = False,
    dry_run: DryRun = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Stop the unfinished replays.")] = False,
    yes: Yes = False,
) -> None:
    """Process records again that the job has read, and deliver them even if it has before."""
    from headrace.core import ConfigError
    from headrace.dataflows.repair.replay import Stretch, cancel_replays, plan_replay, queue_replay

    job = load(job_file)
    has_stretch = since or until or offsets or topics or partitions or everything
    if cancel:
        if has_stretch or dry_run:
            raise ConfigError("--cancel stops every unfinished replay, and takes no other option")
        numbers = ", ".join(map(str, cancel_replays(job)))
        print(f"Cancelled replay {numbers}" if numbers else "There is no unfinished replay")
        return
    if not has_stretch:
        raise ConfigError("say what to replay: --since and --until, --offsets, --lines, or --all")
    times = read_time(since, "--since"), read_time(until, "--until")
    stretch = Stretch(*times, _read_span(offsets or "-"), topics or (), partitions or ())
    planned = plan_replay(job, stretch)
    if not planned.spans:
        print(f"Nothing to replay: the source has no such records that {job.name} has read.")
        return
    confirm(f"Replaying {job.name} will:", _effects(job, stretch, planned), yes or dry_run)
    if not dry_run:
        print(f"Queued the records as replay {queue_replay(job, planned)}.", WHEN_TAKEN)


def _read_span(text: str) -> range:
    from headrace.core import ConfigError
    from headrace.state.requests import NEVER

    match = re.fullmatch(r"([0-9]{0,18})(?:\s*(-|\.\.|:)\s*([0-9]{0,18}))?", text.strip())
    if match and (match[1] or match[2]):
        last = match[3] if match[2] else match[1]
        if span := range(int(match[1] or 0), int(last) + 1 if last else NEVER):
            return span
    raise ConfigError(f"{text!r} is not a span. Write it like 100-250, 100- or 100.")


def _effects(job: "Job", stretch: "Stretch", planned: "Replay") -> list[str]:
    from headrace.dataflows.repair.planning import described

    unit = "offsets" if job.source.uses_kafka else "lines"
    effects = [
        f"read {unit} {described(span.offsets)} of {span.split} again"
        for span in planned.spans[:_MOST_ROWS]
    ]
    if more := planned.spans[_MOST_ROWS:]:
        effects.append(f"do the same for {len(more):,} more")
    bounds = ("from", stretch.since), ("before", stretch.until)
    if times := " and ".join(f"{word} {moment(time)}" for word, time in bounds if time):
        effects.append(f"take only those stamped {times}, whenever the job read them")
    if planned.expired:
        effects.append(f"miss what has expired from {', '.join(planned.expired[:_MOST_ROWS])}")
    counts = [span.about for span in planned.spans]
    about = "them" if None in counts else f"about {counted(sum(filter(None, counts)), 'record')}"
    places = ", ".join(map(str, job.destinations))
    effects.append(f"run the steps on {about}, and write the results to {places}")
    effects.append("leave earlier output in topics and files where it is, so those get both")
    if job.dedup and job.dedup.key:
        effects.append("leave out each record whose key has had a later one")
    return effects
