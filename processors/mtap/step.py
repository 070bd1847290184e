"""`type: mtap`: processors written for MTAP, called as they are."""

from collections.abc import Callable, Mapping
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PositiveInt, model_validator

from headrace.core import settings_file
from headrace.core.errors import ConfigError
from headrace.core.fields import FieldName
from headrace.core.pipeline import Pipeline
from headrace.core.settings import LocalPath, Names, Seconds, base_folder, problem
from headrace.core.step import Step
from headrace.processors.mtap import pipeline_file
from headrace.processors.mtap.pipeline_file import Component, Components

DataField = Annotated[str, Field(min_length=1)]


class MtapStep(Step):
    """Calls processors written for MTAP: a `processor`, `components` or a `pipeline` file."""

    processor: str | None = Field(default=None, pattern=r"^[ -~]+$")
    """The name of the one processor to call."""
    address: str | None = None
    """Its `HOST:PORT`."""
    components: Components = []
    """As in MTAP's pipeline file. They run in order, on one event. The step's `params` override
    theirs."""
    pipeline: LocalPath | None = None
    """MTAP's pipeline file. It supplies `components`, `events_address`, `concurrency`, `params`."""
    events_address: Names = Field(min_length=1)
    """The events services that the processors were started with."""
    call_timeout: Annotated[Seconds, Field(gt=0)] = 10
    """For each call to `processor` or to an events service. Components have their own."""

    field: FieldName = "text"
    """Where the text is."""
    document_name: str = Field(default="plaintext", min_length=1)
    """The name under which processors find it."""
    send_labels: Names = []
    """Label indices from earlier steps that the processors need."""

    result_to: DataField | None = None
    """A field for the processors' result. Without it, only scripts see that."""
    labels_to: DataField | None = None
    """A field for their labels. Without it, only later steps and scripts see them."""
    documents_to: dict[str, DataField] = {}
    """A field for the text of each document that the processors add. Its labels come too."""

    concurrency: PositiveInt = 10
    """Documents under way at once, in each worker."""
    batch: None = None
    """Not taken: each document is an event of its own."""

    @model_validator(mode="before")
    @classmethod
    def _read_pipeline(cls, given: Any) -> Any:
        if not isinstance(given, Mapping) or not isinstance(given.get("pipeline"), str | Path):
            return given
        if "components" in given:
            raise problem("give either this or `pipeline`", "components")
        try:
            file = pipeline_file.read(base_folder() / Path(given["pipeline"]).expanduser())
        except ConfigError as error:
            raise problem(str(error), "pipeline") from None
        merged = {"events_address": file.events_address, "concurrency": file.mp_config.workers}
        merged |= {**given, "components": file.components}
        if isinstance(params := given.get("params", {}), Mapping):
            merged["params"] = {**(file.mp_config.params or {}), **params}
        return merged

    @model_validator(mode="after")
    def _check_choice(self) -> Self:
        if bool(self.processor) == bool(self.components):
            raise problem("needs one of `processor`, `components` or `pipeline`")
        if bool(self.processor) != bool(self.address):
            raise problem("goes with `processor`: give both or neither", "address")
        if not (find_spec("grpc") and find_spec("google") and find_spec("google.protobuf")):
            raise problem('needs gRPC. In a clone of Headrace, run: pip install ".[mtap]"', "type")
        return self

    @property
    def chain(self) -> list[Component]:
        """The processors to call, in order."""
        if self.processor and self.address:
            timeout = self.call_timeout
            return [Component(name=self.processor, address=self.address, call_timeout=timeout)]
        return [component for component in self.components if component.enabled]

    @property
    def changes_data(self) -> bool:
        return bool(self.result_to or self.labels_to or self.documents_to)

    def open(self) -> Callable[..., Any]:
        from headrace.processors.mtap.client import Client

        return Client(self)

    def check(self) -> None:
        """Raise ConfigError unless every processor and events service answers."""
        from headrace.processors.mtap.client import Client

        with closing(Client(self)) as client:
            client.check()


def load_pipeline(path: Path | str, **settings: Any) -> Pipeline:
    """MTAP's pipeline file as a Pipeline of one step, with its name and its error handlers.

    `settings` are those of `MtapStep`, such as `labels_to`.
    """
    file = pipeline_file.read(Path(path).expanduser())
    step = settings_file.validate(MtapStep, {**settings, "pipeline": path})
    return Pipeline(step, name=file.name, error_handlers=file.handlers())
