"""`type: kafka` as a destination. Its messages go into the ledger's own transaction."""

from collections.abc import Collection, Iterator, Mapping
from math import inf
from typing import ClassVar

from headrace.connectors.context import Context
from headrace.connectors.destination import DeadLetter, Destination, Limits, StoredLetter, Writer
from headrace.connectors.kafka import letters as letters_in_topic
from headrace.connectors.kafka.formats.settings import OutputFormat
from headrace.connectors.source import Shape
from headrace.core.batch import Output
from headrace.core.errors import DestinationError
from headrace.state.kafka.settings import TopicName
from headrace.state.ledger import Commit

# The least that Kafka's record format adds to a lone message.
_FRAMING = 72
# What a topic that we create has over the source's limit: for steps, and a dead letter's headers.
_ROOM = 64 * 1024


class KafkaDestination(Destination, OutputFormat):
    """A Kafka topic, written exactly once for readers on `read_committed`."""

    uses_kafka: ClassVar[bool] = True

    topic: TopicName
    """Created like the source's if it is missing, unless `kafka.create_topics` is off."""

    def __str__(self) -> str:
        return f"topic {self.topic}"

    @property
    def takes_letters(self) -> bool:
        return self.format == "json"

    def letters(
        self,
        context: Context,
        stored: Mapping[str, bytes],
        only: Mapping[int, Collection[int]] | None = None,
    ) -> Iterator[StoredLetter]:
        return letters_in_topic.read(context, self.topic, only)

    def check(self, context: Context, stored: Mapping[str, bytes], for_letters: bool) -> None:
        self.check_schema(self.topic)
        if context.kafka.describe(self.topic) is None:
            context.kafka.require_creatable(self.topic, -1, {})
        elif "compact" in context.kafka.configs(self.topic)["cleanup.policy"]:
            if for_letters:
                raise DestinationError(
                    f"the dead-letter {self} is compacted, so a later letter would erase an "
                    "earlier one with its key. Give it cleanup.policy=delete."
                )
            if context.keeps_only_first_copies:
                raise DestinationError(
                    f"the {self} is compacted, and dedup by content would leave a key that goes "
                    "A, B, A at B. Compare by key instead: `dedup: {key: $key}`."
                )

    def probe(self, context: Context) -> None:
        self.check_schema(self.topic, must_answer=True)

    def prepare(
        self, context: Context, stored: Mapping[str, bytes], workers: int, shape: Shape
    ) -> Commit:
        if workers:
            config = {**shape.topic_config, "max.message.bytes": str(shape.message_bytes + _ROOM)}
            context.kafka.ensure(self.topic, shape.partitions, config)
        return Commit()

    def open(self, context: Context, worker: int) -> Writer:
        writer = _KafkaWriter(self.topic, context.kafka.configs(self.topic))
        writer.convert = self.make_converter(self.topic)
        return writer


class _KafkaWriter(Writer):
    def __init__(self, topic: str, configs: Mapping[str, str]) -> None:
        self._topic = topic
        checks_time = configs.get("message.timestamp.type") != "LogAppendTime"
        window = {
            side: float(configs.get(f"message.timestamp.{side}.max.ms", inf))
            if checks_time
            else inf
            for side in ("before", "after")
        }
        self.limits = Limits(
            f"the topic {topic}",
            message_bytes=int(configs["max.message.bytes"]) - _FRAMING,
            needs_key="compact" in configs["cleanup.policy"],
            max_age_ms=window["before"],
            max_ahead_ms=window["after"],
        )

    def write(self, outputs: list[Output], commit: Commit) -> None:
        commit.messages.append((self._topic, outputs))

    def render(self, letter: DeadLetter) -> Output:
        return letters_in_topic.render(letter, int(self.limits.message_bytes))

    def close(self) -> None:
        pass
