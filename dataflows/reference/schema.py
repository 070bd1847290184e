"""The job file's JSON Schema, in draft 7, which editors know best."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from headrace.connectors.destination import DESTINATIONS, Destination
from headrace.connectors.source import SOURCES, Source
from headrace.core.handlers import HANDLERS, ErrorHandler
from headrace.core.plugins import Registry
from headrace.core.settings import Settings
from headrace.core.step import STEPS, Step
from headrace.dataflows.job import Job
from headrace.dataflows.reference.keys import Key, keys_of, summary
from headrace.dataflows.reference.scalars import DEFINITIONS, VARIABLE, Schema, Value, either, ref
from headrace.dataflows.reference.values import describe
from headrace.processors.rules.catalogue import (
    CONSTRAINTS,
    TRANSFORMS,
    FieldConstraints,
    RecordConstraints,
)
from headrace.processors.rules.plugin import FieldTransform, RecordTransform

_NULL: Schema = {"type": "null"}


def job_schema() -> Schema:
    """It knows the plugins that are installed as entry points too."""
    describer = Describer()
    job = describer.section(Job)
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A Headrace job",
        **job,
        "definitions": dict(sorted(describer.definitions.items())),
    }


def plugins(registry: Registry[Any], base: type = Settings) -> dict[str, Any]:
    found = {name: registry.find(name) for name in registry.names()}
    return {
        n: kind for n, kind in found.items() if isinstance(kind, type) and issubclass(kind, base)
    }


class Describer:
    """Describes models and plugins, each once, and keeps the definitions that are referred to."""

    def __init__(self) -> None:
        self.definitions = dict(DEFINITIONS)

    def value(self, key: Key) -> Value:
        return describe(key.annotation, self._special)

    def section(self, model: type[BaseModel], tag: str | None = None) -> Schema:
        """`tag` is the key that has picked this model."""
        keys = keys_of(model)
        properties = {key.name: self._property(key) for key in keys}
        schema: Schema = {"description": summary(model), "type": "object"}
        schema["properties"] = {tag: {}} | properties if tag else properties
        schema["additionalProperties"] = model.model_config.get("extra") != "forbid"
        if (required := [key.name for key in keys if key.is_required]) and not _fills_in(model):
            schema["required"] = required
        return schema

    def _property(self, key: Key) -> Schema:
        value = self.value(key)
        # Draft 7 ignores whatever stands beside a $ref.
        schema = {"allOf": [value.schema]} if "$ref" in value.schema else value.schema
        schema = {"description": key.meaning, **schema}
        if key.default is not None and not isinstance(key.default, BaseModel):
            schema["default"] = to_jsonable_python(value.write(key.default), fallback=str)
        return schema

    def _special(self, kind: Any, notes: Sequence[Any]) -> Value | None:
        families: list[tuple[bool, str, Callable[[], Schema]]] = [
            (kind is Source, "source", lambda: self._tagged(SOURCES)),
            (kind is Destination, "destination", lambda: self._tagged(DESTINATIONS)),
            (kind is Step, "step", self._step),
            (kind is ErrorHandler, "error handler", self._handler),
            (kind is FieldTransform, "field transform", lambda: self._tagged(TRANSFORMS, kind)),
            (kind is RecordTransform, "record transform", lambda: self._tagged(TRANSFORMS, kind)),
        ]
        for matches, name, build in families:
            if matches:
                link = f"(#{name.replace(' ', '-')}s)"
                return Value(self._define(name, build), f"[{name}]{link}", f"[{name}s]{link}")
        for level, alias in (("field", FieldConstraints), ("record", RecordConstraints)):
            if get_args(alias)[1] in notes:
                return Value(self._constraints(level), "[constraints](#constraints)")
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            return Value(self._model(kind), "section", "sections", sections={".": kind})
        return None

    def _define(self, name: str, build: Callable[[], Schema]) -> Schema:
        name = name.replace(" ", "_")
        if name not in self.definitions:
            self.definitions[name] = {}  # A model may contain itself.
            self.definitions[name] = build()
        return ref(name)

    def _model(self, model: type[BaseModel], tag: str | None = None) -> Schema:
        name = f"{model.__module__}.{model.__name__}".removeprefix("headrace.")
        return self._define(name, lambda: self.section(model, tag))

    def _tagged(self, registry: Registry[Any], base: type = Settings) -> Schema:
        kinds, tag = plugins(registry, base), registry.key
        return {
            "type": "object",
            "required": [tag],
            "properties": {tag: _name_of(kinds)},
            "allOf": [_when(tag, name, self._model(kind, tag)) for name, kind in kinds.items()],
        }

    def _step(self) -> Schema:
        """One without a `type` is a Python step."""
        python = self._model(STEPS.find("python"), STEPS.key)
        schema = {key: part for key, part in self._tagged(STEPS).items() if key != "required"}
        untyped = {"if": {"required": ["call"]}, "then": python, "else": {"required": ["type"]}}
        schema["allOf"].append({"if": {"required": ["type"]}, "else": untyped})
        return schema

    def _handler(self) -> Schema:
        kinds = plugins(HANDLERS)
        named = {
            "type": "object",
            "required": ["name"],
            "properties": {
                "name": _name_of(kinds),
                "params": {"description": "The handler's own keys.", "type": ["object", "null"]},
            },
            "additionalProperties": False,
            "allOf": [
                _when("name", name, {"properties": {"params": either(self._model(kind), _NULL)}})
                for name, kind in kinds.items()
            ],
        }
        return {"if": {"type": "string"}, "then": _name_of(kinds), "else": named}

    def _constraints(self, level: str) -> Schema:
        def by_name() -> Schema:
            kinds = plugins(CONSTRAINTS).items()
            fitting = {name: kind for name, kind in kinds if kind.applies_to in (level, "both")}
            return {
                "type": "object",
                "properties": {name: self._options(kind) for name, kind in fitting.items()},
                "patternProperties": {DEFINITIONS["import"]["pattern"]: {}},
                "additionalProperties": False,
            }

        one = self._define(f"{level} constraints", by_name)
        return either(one, {"type": "array", "items": one})

    def _options(self, constraint: Any) -> Schema:
        keys = keys_of(constraint)
        bare = [self.value(key).schema for key in keys if key.name == constraint.main_option]
        nothing = [] if any(key.is_required for key in keys) else [_NULL]
        short = either(*bare, *nothing) if bare or nothing else {"type": "object"}
        forms = {"if": {"type": "object"}, "then": self._model(constraint), "else": short}
        return {"description": summary(constraint), **forms}


def _name_of(kinds: Mapping[str, type]) -> Schema:
    known = {"enum": list(kinds), "enumDescriptions": [summary(kind) for kind in kinds.values()]}
    meaning = "A built-in name, an entry point or module:Class."
    return {"description": meaning, **either(known, ref("import"), VARIABLE)}


def _when(tag: str, name: str, schema: Schema) -> Schema:
    return {"if": {"properties": {tag: {"const": name}}, "required": [tag]}, "then": schema}


def _fills_in(model: type[BaseModel]) -> bool:
    """Whether a validator of its own sees the keys first, and so may supply required ones."""
    common = Settings.__pydantic_decorators__.model_validators
    validators = model.__pydantic_decorators__.model_validators.items()
    return any(each.info.mode == "before" and name not in common for name, each in validators)
