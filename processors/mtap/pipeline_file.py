"""MTAP's pipeline file, as MTAP reads it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field, PositiveInt, model_validator
from ruamel.yaml import YAML, ScalarNode
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from headrace.core import settings_file
from headrace.core.errors import ConfigError
from headrace.core.settings import Names, Seconds, Settings, problem


def _renamed(given: Any, old: str, new: str) -> Any:
    if not isinstance(given, Mapping) or old not in given:
        return given
    if new in given:
        raise problem(f"give either this or `{new}`", old)
    return {new if key == old else key: value for key, value in given.items()}


class Component(Settings):
    """One MTAP processor."""

    name: str = Field(pattern=r"^[ -~]+$")
    """The processor's own name. It travels in a header, so it is ASCII."""
    address: str = Field(min_length=1)
    """Its `HOST:PORT`."""
    component_id: str | None = None
    """Names its result and stopwatches. The default is `name`."""
    params: dict[str, Any] = {}
    """Sent with each call."""
    enabled: bool = True
    """If false, it is left out."""
    call_timeout: Annotated[Seconds, Field(gt=0)] = 10
    """For one call."""
    enable_proxy: bool = False
    """Whether gRPC follows the environment's proxy variables."""

    @model_validator(mode="before")
    @classmethod
    def _accept_old_name(cls, given: Any) -> Any:
        return _renamed(given, "processor_id", "name")

    @property
    def id(self) -> str:
        return self.component_id or self.name


def _check_ids(components: list[Component]) -> list[Component]:
    ids = [component.id for component in components]
    for at, each in enumerate(ids):
        if each in ids[:at]:
            raise problem(f"{each!r} comes twice. Give this one a `component_id` of its own.", at)
    return components


Components = Annotated[list[Component], AfterValidator(_check_ids)]


class _Workers(Settings):
    # The other keys are about MTAP's pool of processes and its progress bar.
    model_config = ConfigDict(extra="ignore")

    workers: PositiveInt = 10
    params: dict[str, Any] | None = None


class _Handler(Settings):
    name: str
    params: dict[str, Any] | None = None


class PipelineFile(Settings):
    name: str = "pipeline"
    events_address: Names = []
    mp_config: _Workers = Field(default_factory=_Workers)
    error_handlers: list[_Handler] = []
    components: Components = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _accept_plural(cls, given: Any) -> Any:
        return _renamed(given, "events_addresses", "events_address")

    def handlers(self) -> list[dict[str, Any]]:
        """Our handlers of the same names, after a retry of passing faults, which MTAP lacks."""
        chain: list[dict[str, Any]] = [{"name": "retry"}]
        for each in self.error_handlers or [_Handler(name="simple"), _Handler(name="termination")]:
            params = {k: v for k, v in (each.params or {}).items() if v is not None}
            if each.name == "to_directory":
                params.pop("serializer", None)  # Ours writes JSON.
            chain.append({"name": each.name, "params": params})
        return chain


class _Constructor(SafeConstructor):
    def construct_word(self, node: ScalarNode) -> bool | str:
        # MTAP's parser departs from YAML 1.1 here: y and n stay letters.
        return str(node.value) if len(node.value) == 1 else bool(self.construct_yaml_bool(node))


_Constructor.add_constructor("tag:yaml.org,2002:bool", _Constructor.construct_word)


def read(path: Path) -> PipelineFile:
    """Raises ConfigError. This is YAML 1.1, where `do_work: no` is false and not a word."""
    yaml = YAML(typ="safe", pure=True)
    yaml.version = (1, 1)
    yaml.Constructor = _Constructor
    try:
        return settings_file.validate(PipelineFile, yaml.load(path.read_bytes()))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except (YAMLError, ValueError, RecursionError) as error:
        mark = error.problem_mark if isinstance(error, MarkedYAMLError) else None
        place = f"{path}:{mark.line + 1}" if mark else path
        raise ConfigError(f"{place}: not valid YAML") from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
