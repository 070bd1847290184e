"""The job file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    PlainValidator,
    PrivateAttr,
    model_validator,
)

from headrace.connectors.context import Context
from headrace.connectors.destination import DESTINATIONS, Destination
from headrace.connectors.file import paths
from headrace.connectors.file.destination import FileDestination
from headrace.connectors.kafka.destination import KafkaDestination
from headrace.connectors.source import SOURCES, Source
from headrace.core import codec, settings_file
from headrace.core.errors import ConfigError
from headrace.core.handlers import Handlers
from headrace.core.identity import SHARDS, Dedup
from headrace.core.settings import Seconds, Settings, base_folder
from headrace.core.step import Steps
from headrace.dataflows import job_checks
from headrace.operators.breaker import CircuitBreaker
from headrace.operators.ceiling import FailureCeiling
from headrace.state import manifest
from headrace.state.kafka.cluster import Cluster
from headrace.state.kafka.ledger import KafkaLedger
from headrace.state.kafka.settings import KafkaSettings, TopicName
from headrace.state.ledger import Ledger
from headrace.state.sqlite_ledger import SqliteLedger

AnyDestination = Annotated[Destination, PlainValidator(DESTINATIONS.build)]


def _on_or_off(given: object) -> object:
    # Text too, since that is what ${VAR} gives. An empty section leaves the default on.
    word = str(given).lower() if isinstance(given, bool | str | None) else ""
    return {"true": {}, "none": {}, "false": None}.get(word, given)


def _switch(section: type[Settings]) -> BeforeValidator:
    return BeforeValidator(_on_or_off, json_schema_input_type=section | bool | None)


def _leave_room_for_suffixes(name: str) -> str:
    if len(name) > 200:
        raise ValueError("should be 200 characters at most")
    return name


class Job(Settings):
    """One source, what to do with its records, and where they go."""

    name: Annotated[TopicName, AfterValidator(_leave_room_for_suffixes)]
    """Names the job's own topics, consumer group and state. Up to 200 letters, digits, `.`, `_` and
    `-`."""
    mode: Literal["stream", "snapshot"] = "stream"
    """`snapshot` makes the job a dataset: each run replaces its output as a whole."""
    invalid_rows: Literal["block", "skip"] = "block"
    """Whether an invalid row keeps a dataset from being published, or is left out of it."""
    kafka: KafkaSettings | None = None
    """The connection. Needed if the source or any destination is Kafka."""
    source: Annotated[Source, PlainValidator(SOURCES.build)]
    """Where records come from."""
    dedup: Annotated[Dedup | None, _switch(Dedup)] = Field(default_factory=Dedup)
    """What counts as a copy. Unless set, the whole document is compared, for ever. `false` turns it
    off."""
    order: Literal["strict", "kept", "any"] = "kept"
    """What waits behind a record that is being retried: the rest of its partition, the records
    with its Kafka key, or nothing. Several workers need `any` to dedup a topic by content."""
    steps: Steps = []
    """What is done to each document that is not a copy, in order."""
    error_handlers: Handlers = []
    """What becomes of a failed record, in order. Unless set, passing faults are retried. A failure
    that no handler takes becomes a dead letter."""
    destinations: Annotated[list[AnyDestination], Field(min_length=1)]
    """Each gets every delivered document. One at most is an index."""
    dead_letters: AnyDestination | None = None
    """A topic or JSON Lines file for failed records. Unless set, the topic `NAME.dead-letters` if
    the job uses Kafka, else the file `NAME.dead-letters.jsonl`."""
    duplicates: AnyDestination | None = None
    """A topic or JSON Lines file that records each dropped copy."""
    state_dir: Path | None = None
    """Holds the lock, the fingerprint index and, without Kafka, the ledger. Use a local disk.
    Unless set, `.headrace/NAME`."""
    commit_interval: Annotated[Seconds, Field(ge=0.01, le=60)] = 0.1
    """How often work is committed, and so how soon readers see it."""
    max_record_size: Annotated[ByteSize, Field(gt=0, le=512 * 1024 * 1024)] = ByteSize(
        codec.MAX_RECORD_BYTES
    )
    """A larger record is a dead letter."""
    failure_ceiling: Annotated[FailureCeiling | None, _switch(FailureCeiling)] = Field(
        default_factory=FailureCeiling
    )
    """Stops a job in which nearly everything fails, as after a bad deploy. On unless `false`."""
    circuit_breaker: Annotated[CircuitBreaker | None, _switch(CircuitBreaker)] = Field(
        default_factory=CircuitBreaker
    )
    """Pauses the job while what a step calls is down. With `false`, every passing fault is charged
    to its record."""
    hang_timeout: Annotated[Seconds, Field(ge=1)] = 300
    """How long one call of a step without a `timeout` may take before its worker is restarted."""
    max_memory: Annotated[ByteSize, Field(gt=0)] | None = None
    """What one host's workers may use together. Unless set, 80% of the host's or container's."""

    _folder: Path = PrivateAttr(default_factory=base_folder)
    _derived_from: "Job | None" = None

    @classmethod
    def from_yaml(cls, path: Path | str) -> Self:
        return settings_file.load(cls, path)

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Self:
        """The keys of a job file. Steps may also be functions or classes."""
        return settings_file.validate(cls, settings)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        job_checks.check(self, self._folder)
        return self

    def derive(self, **changes: object) -> Self:
        """An ordinary job with these settings changed. It does not read this one's output."""
        derived = self.model_copy(update={"mode": "stream", **changes})
        derived._derived_from = self
        return derived

    def check_workers(self, workers: int) -> None:
        if not 1 <= workers <= SHARDS:
            raise ConfigError(f"a job runs on 1 to {SHARDS} workers")
        by_content = self.dedup and not self.dedup.key and not self.dedup.near
        if workers > 1 and by_content and self.source.uses_kafka and self.order != "any":
            raise ConfigError(
                "several workers share records out by content, which can reorder the records of "
                "one key. If that is harmless, add `order: any` to the job; if not, compare by "
                "key with `dedup: {key: $key}`, or use one worker."
            )

    @property
    def is_dataset(self) -> bool:
        return self.mode == "snapshot"

    @property
    def uses_kafka(self) -> bool:
        connectors = [self.source, *self.destinations, self.duplicates, self.dead_letters]
        return any(connector and connector.uses_kafka for connector in connectors)

    @property
    def outputs(self) -> list[Destination]:
        """The destinations, the place for duplicates if there is one, and that for dead letters."""
        others = [*self.destinations, self.duplicates] if self.duplicates else self.destinations
        if self.dead_letters:
            return [*others, self.dead_letters]
        if self.uses_kafka:
            return [*others, KafkaDestination(topic=f"{self.name}.dead-letters")]
        return [*others, FileDestination(path=f"{self.name}.dead-letters.jsonl")]

    @property
    def state_folder(self) -> Path:
        return paths.locate(self._folder, str(self.state_dir or f".headrace/{self.name}"))

    @property
    def steps_folder(self) -> Path:
        """Where steps keep what outlasts a run, a reset and a dataset's build."""
        source = self._derived_from
        return source.steps_folder if source else self.state_folder / "steps"

    @property
    def ledger_topic(self) -> str:
        return (self.kafka and self.kafka.ledger_topic) or f"{self.name}.ledger"

    @property
    def _id_prefix(self) -> str:
        return (self.kafka and self.kafka.transactional_id_prefix) or self.name

    def pinned(self) -> dict[str, Any]:
        """What may not change during the life of a ledger."""
        kind = type(self.source).__name__.removesuffix("Source").lower()
        more = {"name": self.name, "source.type": kind}
        if self.uses_kafka:
            more["kafka.transactional_id_prefix"] = self._id_prefix
        return manifest.pin(self.dedup, **more)

    def _own_files(self) -> list[Path]:
        files = [output for output in self.outputs if isinstance(output, FileDestination)]
        own = [paths.locate(self._folder, file.path) for file in files]
        if parent := self._derived_from:
            own += [*parent._own_files(), parent.state_folder]
        return own

    def connect(self) -> tuple[Context, Ledger]:
        """Nothing is reached until it is used."""
        cluster = Cluster(self.kafka, self.name) if self.kafka and self.uses_kafka else None
        context = Context(
            self.name,
            self._folder,
            int(self.max_record_size),
            cluster,
            keeps_only_first_copies=bool(self.dedup and not self.dedup.key),
            own_files=self._own_files(),
            state_folder=self.state_folder,
            dedup=self.dedup,
            steps=self.steps,
            is_dataset=self.is_dataset,
        )
        if cluster:
            return context, KafkaLedger(cluster, self.ledger_topic, self._id_prefix)
        return context, SqliteLedger(self.state_folder / "ledger.sqlite")
