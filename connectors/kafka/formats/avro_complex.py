"""The JSON form of Avro's complex types: enums, arrays, maps, records and unions."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from headrace.connectors.kafka.formats.avro_values import Misfit, Simple, Type, define

NULL = Simple("null", type(None), "null")


def _within(place: str | int, dump: Callable[[Any], Any], value: Any) -> Any:
    try:
        return dump(value)
    except Misfit as misfit:
        misfit.path.insert(0, place)
        raise


class Enum(Type):
    is_plain = True

    def __init__(self, name: str, symbols: list[str]) -> None:
        self.name, self._symbols, self.wanted = name, symbols, f"one of {', '.join(symbols)}"

    def bare(self, defined: set[Type]) -> Any:
        return define(self, defined, "enum", symbols=self._symbols)

    def dump(self, value: Any) -> Any:
        if value not in self._symbols:
            raise self.misfit(value)
        return value


class Array(Type):
    name, wanted = "array", "an array"

    def __init__(self, items: Type) -> None:
        self._items, self.is_plain = items, items.is_plain

    def bare(self, defined: set[Type]) -> Any:
        return {"type": "array", "items": self._items.bare(defined)}

    def load(self, raw: Any) -> Any:
        return list(map(self._items.load, raw))

    def dump(self, value: Any) -> Any:
        if type(value) is not list:
            raise self.misfit(value)
        return [_within(index, self._items.dump, item) for index, item in enumerate(value)]

    def default(self, given: Any) -> Any:
        return list(map(self._items.default, given))


class Map(Type):
    name, wanted = "map", "an object"

    def __init__(self, items: Type) -> None:
        self._items, self.is_plain = items, items.is_plain

    def bare(self, defined: set[Type]) -> Any:
        return {"type": "map", "values": self._items.bare(defined)}

    def load(self, raw: Any) -> Any:
        return {key: self._items.load(item) for key, item in raw.items()}

    def dump(self, value: Any) -> Any:
        if type(value) is not dict:
            raise self.misfit(value)
        return {key: _within(key, self._items.dump, item) for key, item in value.items()}

    def default(self, given: Any) -> Any:
        return {key: self._items.default(item) for key, item in given.items()}


class Record(Type):
    wanted = "an object"

    def __init__(self, name: str) -> None:
        self.name = name
        self._fields: dict[str, Type] = {}
        self._to_load: list[tuple[str, Type]] = []
        self._defaults: dict[str, Any] = {}

    def add(self, field: dict[str, Any], kind: Type) -> None:
        self._fields[field["name"]] = kind
        if not kind.is_plain:
            self._to_load.append((field["name"], kind))
        if "default" in field:
            self._defaults[field["name"]] = field["default"]

    def bare(self, defined: set[Type]) -> Any:
        bare = define(self, defined, "record")
        if isinstance(bare, dict):
            bare["fields"] = [{"name": n, "type": t.bare(defined)} for n, t in self._fields.items()]
        return bare

    def load(self, raw: Any) -> Any:
        for name, kind in self._to_load:
            raw[name] = kind.load(raw[name])
        return raw

    def dump(self, value: Any) -> Any:
        if type(value) is not dict:
            raise self.misfit(value)
        if not value.keys() <= self._fields.keys():
            unknown = next(name for name in value if name not in self._fields)
            raise Misfit(f"is not a field of {self.name}, and would be lost", unknown)
        return {
            name: _within(name, kind.dump, value[name]) if name in value else self._missing(name)
            for name, kind in self._fields.items()
        }

    def default(self, given: Any) -> Any:
        return {
            name: kind.default(given[name]) if name in given else self._missing(name)
            for name, kind in self._fields.items()
        }

    def _missing(self, name: str) -> Any:
        # Old schemas often have defaults that do not fit their type.
        with suppress(Misfit, AttributeError, TypeError):
            if name in self._defaults:
                return self._fields[name].default(self._defaults[name])
            return self._fields[name].dump(None)
        raise Misfit("is missing, and has no default that fits", name)


class Union(Type):
    """With several branches beside null, a value is `{tag: value}`, as in Avro's own JSON.

    The library does not say which branch it has read. So each is given to it as a record with one
    field, whose binary form is that of the field alone.
    """

    def __init__(self, branches: list[Type]) -> None:
        self._branches = branches
        self._tagged = {branch.name: branch for branch in branches if branch is not NULL}
        self._only = next(iter(self._tagged.values())) if len(self._tagged) == 1 else None
        rounding = {"double": 1, "float": 2}
        self._exact_first = sorted(self._tagged.values(), key=lambda b: rounding.get(b.name, 0))
        self.is_plain = bool(self._only and self._only.is_plain)
        self.wanted = f"one of {', '.join(branch.name for branch in branches)}"

    def bare(self, defined: set[Type]) -> Any:
        return [
            branch.bare(defined)
            if self._only or branch is NULL
            else {
                "type": "record",
                "name": self._wrapper(branch),
                "fields": [{"name": branch.name, "type": branch.bare(defined)}],
            }
            for branch in self._branches
        ]

    def load(self, raw: Any) -> Any:
        if raw is None:
            return None
        if self._only:
            return self._only.load(raw)
        return {tag: self._tagged[tag].load(inner) for tag, inner in raw.items()}

    def dump(self, value: Any) -> Any:
        if value is None and NULL in self._branches:
            return None
        if self._only:
            return self._only.dump(value)
        if type(value) is dict and len(value) == 1 and (tag := next(iter(value))) in self._tagged:
            branch = self._tagged[tag]
            return self._wrap(branch, _within(tag, branch.dump, value[tag]))
        for branch in self._exact_first:
            with suppress(Misfit):
                return self._wrap(branch, branch.dump(value))
        raise self.misfit(value)

    def default(self, given: Any) -> Any:
        for branch in self._branches:
            with suppress(Misfit, AttributeError, TypeError):
                raw = branch.default(given)
                return raw if self._only or branch is NULL else self._wrap(branch, raw)
        raise self.misfit(given)

    def _wrap(self, branch: Type, raw: Any) -> Any:
        return self._wrapper(branch), {branch.name: raw}

    def _wrapper(self, branch: Type) -> str:
        return f"U{id(self)}_{id(branch)}"
