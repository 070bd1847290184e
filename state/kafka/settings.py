"""The `kafka` section of a job file."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from headrace.core.settings import Settings, problem

# Settings that the guarantees rest on, and what to use instead where there is something.
_OURS = {
    "bootstrap.servers": "kafka.brokers",
    "metadata.broker.list": "kafka.brokers",
    "group.id": "kafka.group",
    "transactional.id": "kafka.transactional_id_prefix",
    "auto.offset.reset": "source.start and source.on_offset_lost",
    "isolation.level": None,
    "enable.auto.commit": None,
    "enable.partition.eof": None,
    "enable.idempotence": None,
    "allow.auto.create.topics": None,
    "acks": None,
    "request.required.acks": None,
}


def _check_topic(name: str) -> str:
    legal = name.isascii() and all(letter.isalnum() or letter in "._-" for letter in name)
    if not (legal and 0 < len(name) < 250 and name not in (".", "..")):
        raise ValueError(f"{name!r} should be up to 249 ASCII letters, digits, '.', '_' or '-'")
    return name


TopicName = Annotated[str, AfterValidator(_check_topic)]


def _joined(given: object) -> object:
    return ",".join(map(str, given)) if isinstance(given, list) else given


class KafkaSettings(Settings):
    """The cluster, and the names that the job uses on it."""

    brokers: Annotated[
        str, BeforeValidator(_joined, json_schema_input_type=str | list[str]), Field(min_length=1)
    ]
    """HOST:PORT of one or more brokers, with commas or as a list."""
    config: dict[str, Any] = Field(default={}, repr=False)
    """librdkafka's settings, such as TLS and SASL, for every client that the job makes. Its paths
    start at the working directory. Those that the guarantees rest on, like `acks`, are refused."""
    group: str | None = None
    """The consumer group. By default the job's name. One with live members is refused."""
    ledger_topic: TopicName | None = None
    """The topic that holds the job's state. By default `NAME.ledger`."""
    transactional_id_prefix: str | None = None
    """The ids are `PREFIX.supervisor` and `PREFIX.worker-N`. By default the job's name."""
    create_topics: bool = True
    """With `false`, a missing topic is an error that says how to create it."""

    @field_validator("config")
    @classmethod
    def _check_config(cls, config: dict[str, Any]) -> dict[str, str]:
        for name, value in config.items():
            if name in _OURS:
                fix = f"Use {_OURS[name]}." if _OURS[name] else "Remove it."
                raise problem(f"Headrace sets this itself. {fix}", name)
            if not isinstance(value, str | int | float):
                raise problem("should be text, a number, true or false", name)
        return {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in config.items()}
