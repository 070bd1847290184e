"""Turns an Avro schema into types that know their JSON form."""

from typing import Any

from headrace.connectors.kafka.formats import avro_values as values
from headrace.connectors.kafka.formats.avro_complex import NULL, Array, Enum, Map, Record, Union
from headrace.connectors.kafka.formats.avro_values import Type

_PRIMITIVES: list[Type] = [
    NULL,
    values.Simple("boolean", bool, "true or false"),
    values.Simple("string", str, "a string"),
    values.Whole("int", 32),
    values.Whole("long", 64),
    values.Real("float"),
    values.Real("double"),
    values.Binary("bytes"),
]
_LOGICAL: dict[tuple[str, str], Type] = {
    ("int", "date"): values.Day(),
    ("int", "time-millis"): values.Moment("int", "time", 3),
    ("long", "time-micros"): values.Moment("long", "time", 6),
    **{
        ("long", f"{kind}-{unit}"): values.Moment("long", kind, digits)
        for kind in ("timestamp", "local-timestamp")
        for unit, digits in (("millis", 3), ("micros", 6), ("nanos", 9))
    },
}


class Parser:
    def __init__(self) -> None:
        self._known = {each.name: each for each in _PRIMITIVES}

    def parse(self, schema: Any, space: str = "") -> Type:
        """Its named types are known from then on."""
        if isinstance(schema, str):
            if found := self._known.get(f"{space}.{schema}") or self._known.get(schema):
                return found
            raise ValueError(f"the type {schema} is not defined")
        if isinstance(schema, list):
            return Union([self.parse(branch, space) for branch in schema])
        kind = schema["type"]
        if kind in ("record", "error", "enum", "fixed"):
            return self._named(schema, space)
        if kind == "array":
            return Array(self.parse(schema["items"], space))
        if kind == "map":
            return Map(self.parse(schema["values"], space))
        beneath = self.parse(kind, space)
        if kind == "bytes":
            return _binary("bytes", schema)
        # As the specification says, a logical type that is unknown or misplaced is ignored.
        return _LOGICAL.get((beneath.name, schema.get("logicalType")), beneath)

    def _named(self, schema: dict[str, Any], space: str) -> Type:
        name, space = schema["name"], schema.get("namespace", space)
        name = f"{space}.{name}" if space and "." not in name else name
        if schema["type"] == "enum":
            self._known[name] = Enum(name, schema["symbols"])
        elif schema["type"] == "fixed":
            self._known[name] = _binary(name, schema, schema["size"])
        else:
            # Known before its fields are, which may refer to it.
            record = self._known[name] = Record(name)
            for field in schema["fields"]:
                record.add(field, self.parse(field["type"], name.rpartition(".")[0]))
        return self._known[name]


def _binary(name: str, schema: dict[str, Any], size: int | None = None) -> Type:
    logical, precision, scale = (
        schema.get(key, 0) for key in ("logicalType", "precision", "scale")
    )
    if (
        logical == "decimal"
        and type(precision) is type(scale) is int
        and 0 <= scale <= precision > 0
    ):
        return values.Fixedpoint(name, size, precision, scale)
    return values.Uuid(name) if logical == "uuid" and size == 16 else values.Binary(name, size)
