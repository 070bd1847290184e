"""`type: llm`: asks a model at an OpenAI-compatible endpoint about each document."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ByteSize,
    Field,
    HttpUrl,
    PositiveFloat,
    PositiveInt,
    RootModel,
    ValidationError,
    model_validator,
)

from headrace.core import settings_file
from headrace.core.api_settings import ApiSettings
from headrace.core.fields import FieldName
from headrace.core.settings import Seconds, Settings, base_folder, problem
from headrace.core.step import Step
from headrace.processors.llm.prompt import Template
from headrace.processors.llm.replies import Shape
from headrace.processors.rules.paths import WritableField
from headrace.processors.rules.values import JsonValue

_OURS = ("model", "messages", "stream", "n", "response_format", "temperature", "max_tokens")
_ONLY_FOR = {
    "schema_": ("extract", "claims"),
    "into": ("extract", "claims"),
    "field": ("claims",),
    "id_field": ("claims",),
}


def _read_schema(given: object) -> object:
    if not isinstance(given, str):
        return given
    if not (file := base_folder() / given).is_file():
        raise ValueError(f"there is no file {file}")
    return settings_file.load(RootModel[JsonValue], file).root


_InlineOrFile = BeforeValidator(_read_schema, json_schema_input_type=Path | dict[str, Any] | None)


class Budget(Settings):
    """When the next request may not fit, the job pauses until the next period."""

    tokens: PositiveInt
    """Of prompts and replies together."""
    per: Annotated[Seconds, Field(ge=1)] | None = None
    """The period, counted from 1970 in UTC, so that a day begins at midnight. Without it the budget
    is for all time."""


class LlmStep(Step, ApiSettings):
    """Asks a model at an OpenAI-compatible endpoint about each document."""

    url: HttpUrl = Field(repr=False)
    """What comes before `/chat/completions`. It usually ends in `/v1`."""
    task: Literal["filter", "extract", "claims"]
    """To drop what is not relevant, to fill in a `schema`, or to list claims with quotes."""
    prompt: str
    """With the document's fields as `{{ title }}`, or as `{{ title? }}` if one may be absent."""
    system: str = ""
    """Comes before the step's own instructions, which ask for JSON and give the schema."""
    schema_: Annotated[dict[str, JsonValue] | None, _InlineOrFile] = Field(None, alias="schema")
    """A JSON Schema of the reply, or of one claim; or the name of a JSON or YAML file with one."""
    into: WritableField | None = None
    """Gets the answer. The default is `extracted` or `claims`."""
    field: FieldName = "text"
    """Where the quotes of claims must be found."""
    id_field: FieldName = "id"
    """Names the document beside a rejected claim."""
    max_characters: PositiveInt = 400_000
    """Of one field in the prompt. A longer one fails the document, unless `truncate` is set."""
    truncate: bool = False
    """Cuts a field at `max_characters`."""

    response_format: Literal["json_schema", "json_object", "text"] = "json_schema"
    """What the server is asked to hold the model to. Replies are checked all the same."""
    temperature: Annotated[float, Field(ge=0, le=2)] | None = 0
    """`null` leaves it out of the request."""
    max_tokens: PositiveInt | None = None
    """The longest reply. One that is cut off fails its document."""

    requests_per_minute: PositiveFloat | None = None
    """For all workers of a host. Requests are spaced evenly."""
    tokens_per_minute: PositiveInt | None = None
    """For all workers of a host."""
    budget: Budget | None = None
    """The tokens that all workers of a host may spend. It outlasts restarts."""
    cache: ByteSize = ByteSize(1 << 30)
    """The most that replies may take on disk. 0 turns the cache off."""

    timeout: Annotated[Seconds, Field(gt=0)] = 120
    """For one request."""
    concurrency: PositiveInt = 4
    """Requests under way at once, in each worker."""

    @model_validator(mode="after")
    def _check_task(self) -> Self:
        if self.batch:
            raise problem("each document is a request of its own. Use `concurrency`.", "batch")
        for name in self.params.keys() & _OURS:
            raise problem("is set by the step itself. Remove it from `params`.", "params", name)
        for name, tasks in _ONLY_FOR.items():
            if name in self.model_fields_set and self.task not in tasks:
                raise problem(f"is for the task {' or '.join(tasks)}", name.rstrip("_"))
        if not Template(self.prompt).fields:
            raise problem("names no field of the document. Write one like {{ text }}.", "prompt")
        if Template(self.system).fields:
            raise problem("is sent as it is. Put the document's fields in `prompt`.", "system")
        if self.schema_ is not None:
            self._check_schema(self.schema_)
        elif self.task == "extract":
            raise problem("is missing. Give a JSON Schema of what to extract.", "schema")
        return self

    def _check_schema(self, schema: dict[str, Any]) -> None:
        try:
            Shape(schema)
        except ValidationError as error:
            message, at = error.errors()[0]["msg"], error.errors()[0]["loc"]
            below = at[at.index("schema") + 1 :] if "schema" in at else ()
            raise problem(message, "schema", *below) from None
        if schema.get("type", "object") != "object":
            raise problem("should be object. Put a list in a property of one.", "schema", "type")
        if self.task == "claims" and "quote" not in schema.get("properties", ()):
            raise problem("is of one claim, and needs `quote` among its `properties`", "schema")

    @property
    def changes_data(self) -> bool:
        return self.task != "filter"

    def open(self) -> Callable[..., Any]:
        return self.open_in(None, self.default_name)

    def open_in(self, folder: Path | None, name: str) -> Callable[..., Any]:
        from headrace.processors.llm.tasks import TASKS

        return TASKS[self.task](self, folder, name)

    def check(self) -> None:
        """Raise ConfigError unless the endpoint answers a request with these settings."""
        from headrace.processors.llm.tasks import TASKS

        asyncio.run(TASKS[self.task](self, None, self.default_name).chat.client.check())
