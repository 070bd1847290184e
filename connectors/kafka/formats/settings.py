"""The keys of a Kafka source and destination that choose a format. Imports stay light here."""

import logging
from collections.abc import Callable
from contextlib import closing
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import BeforeValidator, Field, model_validator

from headrace.connectors.kafka.formats import plain, values
from headrace.core import secrets
from headrace.core.batch import Batch, Output
from headrace.core.errors import DestinationError, HeadraceError, SourceError
from headrace.core.settings import LocalPath, Settings, as_list, problem

if TYPE_CHECKING:
    from headrace.connectors.kafka.formats.registry import Registry
    from headrace.connectors.kafka.formats.subject import Subject

log = logging.getLogger(__name__)

_PACKAGES = {"avro": "fastavro", "protobuf": "google.protobuf", "json_schema": "jsonschema_rs"}


class RegistrySettings(Settings):
    """A schema registry with Confluent's API."""

    url: Annotated[list[str], BeforeValidator(as_list), Field(min_length=1, repr=False)]
    """Such as `https://HOST:8081`, or a list of the same registry's servers."""
    username: str | None = None
    """For basic authentication."""
    password: Annotated[str | None, Field(repr=False, coerce_numbers_to_str=True)] = None
    """Goes with `username`."""
    config: dict[str, Any] = Field(default={}, repr=False)
    """Further settings of confluent-kafka's client, such as those for TLS and OAuth."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for url in map(urlsplit, self.url):
            if url.scheme not in ("http", "https") or not url.hostname:
                raise problem("should be like https://HOST:8081", "url")
            secrets.notice("password", unquote(url.password or ""))
        if bool(self.username) != bool(self.password):
            raise problem("needs both `username` and `password`, or neither")
        login = str(self.config.get("basic.auth.user.info", ""))
        secrets.notice("password", login.partition(":")[2])
        return self


def _as_section(given: object) -> object:
    return {"url": given} if isinstance(given, str | list) else given


class Format(Settings):
    format: Literal["json", "avro", "protobuf", "json_schema", "text", "bytes"] = "json"
    """How record values are encoded. `avro`, `protobuf` and `json_schema` need a registry."""
    schema_registry: Annotated[
        RegistrySettings | None,
        BeforeValidator(
            _as_section, json_schema_input_type=str | list[str] | RegistrySettings | None
        ),
    ] = None
    """The registry's URL, or a section with its settings."""

    @model_validator(mode="after")
    def _check_registry(self) -> Self:
        if self.format not in _PACKAGES:
            self._refuse("schema_registry", unless=(*_PACKAGES,))
        elif not self.schema_registry:
            raise problem("needs a `schema_registry`, such as http://127.0.0.1:8081", "format")
        elif not all(map(_is_installed, ("authlib", _PACKAGES[self.format]))):
            fix = 'In a clone of Headrace, run: pip install ".[schemas]"'
            raise problem(f"needs the schema registry's client. {fix}", "format")
        return self

    def make_decoder(self) -> Callable[[Batch], Batch] | None:
        if self.schema_registry:
            from headrace.connectors.kafka.formats.schemas import SchemaReader

            return SchemaReader(self._registry(SourceError)).decode
        if self.format == "json":
            return None
        read = plain.read_text if self.format == "text" else plain.read_bytes
        return lambda batch: values.decode(batch, lambda value, _: read(value))

    def probe_registry(self) -> None:
        if self.schema_registry:
            with closing(self._registry(SourceError)) as registry:
                try:
                    registry.ping()
                except ConnectionError as error:
                    raise SourceError(str(error)) from None

    def _registry(self, fatal: type[HeadraceError]) -> "Registry":
        from headrace.connectors.kafka.formats.registry import Registry

        assert self.schema_registry
        given = self.schema_registry
        login = {"basic.auth.user.info": f"{given.username}:{given.password}"}
        config = {**given.config, **(login if given.username else {})}
        return Registry(given.url, config, self.format, fatal)

    def _refuse(self, key: str, unless: tuple[str, ...]) -> None:
        if getattr(self, key) is not None and self.format not in unless:
            raise problem(f"goes only with `format:` {' or '.join(unless)}", key)


class OutputFormat(Format):
    subject: str | None = None
    """The registry's subject. By default `TOPIC-value`."""
    schema_file: LocalPath | None = None
    """The schema to write, registered if it is new. By default the subject's latest version."""
    message: str | None = None
    """Which Protobuf message; the schema's first by default."""
    field: str | None = None
    """The one field to write as text or bytes."""

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        self._refuse("subject", unless=(*_PACKAGES,))
        self._refuse("schema_file", unless=(*_PACKAGES,))
        self._refuse("message", unless=("protobuf",))
        self._refuse("field", unless=("text", "bytes"))
        return self

    def check_schema(self, topic: str, must_answer: bool = False) -> None:
        if self.schema_registry:
            with closing(self._subject(topic)) as subject:
                try:
                    subject.check()
                except ConnectionError as error:
                    if must_answer:
                        raise DestinationError(str(error)) from None
                    log.warning("Cannot check the schema of %s for now: %s", topic, error)

    def make_converter(self, topic: str) -> Callable[[Output], Output] | None:
        """Waits for as long as the registry is down."""
        if self.schema_registry:
            with closing(self._subject(topic)) as subject:
                write = subject.wait_for_writer()
        elif self.format == "json":
            return None
        else:
            write = plain.writer(self.format, self.field)
        return values.converter(write, f"the topic {topic} takes {self.format}")

    def _subject(self, topic: str) -> "Subject":
        from headrace.connectors.kafka.formats.subject import Subject

        name = self.subject or f"{topic}-value"
        return Subject(self._registry(DestinationError), name, self.schema_file, self.message)


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:
        return False
