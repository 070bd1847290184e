"""`headrace seed`."""

from typing import Annotated

import typer

from headrace.cli import showing
from headrace.cli.common import AsJson, JobFile, Yes, confirm, load
from headrace.cli.showing import counted, inert


def seed(
    job_file: JobFile,
    files: Annotated[list[str] | None, typer.Argument(metavar="[FILE...]")] = None,
    topics: Annotated[
        list[str] | None, typer.Option("--topic", help="A topic in the job's cluster.")
    ] = None,
    key: Annotated[
        str | None, typer.Option(metavar="FIELD", help="The field that gives a file's $key.")
    ] = None,
    as_topic: Annotated[
        str | None, typer.Option(metavar="TOPIC", help="The $topic that the records stand for.")
    ] = None,
    file_format: Annotated[
        str | None, typer.Option("--format", help="For files that are not named by theirs.")
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Learn fingerprints from earlier output, so that the job does not deliver it again."""
    from headrace.dataflows.repair.seed import Seeds, open_seeds, seed

    job, seeds = load(job_file), Seeds(files or (), topics or (), file_format, key, as_topic)
    batches = open_seeds(job, seeds)
    places = ", ".join([*seeds.files, *(f"topic {topic}" for topic in seeds.topics)])
    effects = [
        f"count the documents in {places} as delivered, without writing them anywhere",
        "make the job drop their copies as duplicates; only `headrace reset` undoes that",
    ]
    if job.uses_kafka:
        effects.append("stop the job if it is running on another host")
    if job.steps and job.dedup and not job.dedup.fields:
        effects.append("miss documents that steps have changed, since dedup compares whole ones")
    confirm(f"Seeding {job.name} will:", effects, yes)
    done = seed(job, batches)
    if as_json:
        print(showing.as_json(done))
        return
    learned = counted(done.learned, "key" if job.dedup and job.dedup.key else "fingerprint")
    print(f"Read {counted(done.read, 'record')} and learned {learned}; {done.known:,} were known")
    if done.no_content:
        print(f"{done.no_content:,} had none of the fields that dedup compares")
    if done.invalid:
        print(f"{done.invalid:,} could not be decoded, first in {inert(done.first_invalid)}")
