"""Refuses a job whose keys are each valid, and do not go together."""

from pathlib import Path
from typing import TYPE_CHECKING

from headrace.connectors.destination import DatasetDestination, Destination
from headrace.connectors.file import paths
from headrace.connectors.file.destination import FileDestination
from headrace.connectors.file.source import FileSource
from headrace.connectors.file.tracking.remote import is_url
from headrace.connectors.kafka.source import KafkaSource
from headrace.core.settings import problem
from headrace.core.settings_file import Place

if TYPE_CHECKING:
    from headrace.dataflows.job import Job


def check(job: "Job", folder: Path) -> None:
    """`folder` is where its relative paths start."""
    if job.is_dataset:
        _check_dataset(job)
    elif "invalid_rows" in job.model_fields_set:
        raise problem("is for datasets. Add `mode: snapshot`, or remove it.", "invalid_rows")
    if job.uses_kafka and not job.kafka:
        raise problem("is missing, and the job uses Kafka. Add `kafka: {brokers: ...}`.", "kafka")
    _check_outputs(job)
    _check_distinct(job, folder)


def _check_dataset(job: "Job") -> None:
    if job.duplicates:
        raise problem("is for streams: a dataset does not record them. Remove it.", "duplicates")
    if job.source.is_endless:
        fix = "Use one that ends, such as files that are not watched."
        raise problem(f"has no end, so it cannot be read as a whole dataset. {fix}", "source")
    for place, output in _placed_outputs(job):
        if not isinstance(output, DatasetDestination):
            reason = "readers have seen its messages" if output.uses_kafka else "it only adds"
            raise problem(
                f"a dataset replaces its earlier content, which {output} cannot do: {reason}. "
                "Use a file or an index.",
                *place,
            )
        if isinstance(output, FileDestination) and output.rotate:
            raise problem("a dataset is one file, replaced as a whole", *place, "rotate")


def _check_outputs(job: "Job") -> None:
    plain = "a plain topic, or a JSON Lines file that is not rotated"
    if job.dead_letters and not job.dead_letters.takes_letters:
        raise problem(f"dead letters need {plain}", "dead_letters")
    if job.duplicates and not job.duplicates.takes_letters:
        raise problem(f"should be {plain}", "duplicates")
    if job.duplicates and not job.dedup:
        raise problem("would stay empty, since dedup is off. Remove it.", "duplicates")
    if len(indexes := [n for n, each in enumerate(job.destinations) if each.is_index]) > 1:
        fix = "Feed the second from a topic, in a job of its own."
        raise problem(f"a job has one index at most. {fix}", "destinations", indexes[1])


def _check_distinct(job: "Job", folder: Path) -> None:
    taken = {f"topic {job.ledger_topic}": "the job's ledger"}
    if isinstance(job.source, KafkaSource):
        if job.ledger_topic in job.source.topics:
            raise problem(f"{job.ledger_topic} is the job's ledger", "source", "topics")
        taken |= {f"topic {topic}": "the source" for topic in job.source.topics}
    elif isinstance(job.source, FileSource) and not is_url(job.source.path):
        source = paths.locate(folder, job.source.path.removeprefix("file://"))
        taken[str(source.resolve())] = "the source"
    for place, output in _placed_outputs(job):
        name = str(output)
        if isinstance(output, FileDestination):
            name = str(paths.locate(folder, output.path).resolve())
        if name in taken:
            raise problem(f"{output} is already {taken[name]}. Name another.", *place)
        taken[name] = "a destination"


def _placed_outputs(job: "Job") -> list[tuple[Place, Destination]]:
    places = [("destinations", index) for index in range(len(job.destinations))]
    others = [("duplicates",)] if job.duplicates else []
    return list(zip([*places, *others, ("dead_letters",)], job.outputs, strict=True))
