"""Changes a document in place, at the dotted paths that `core.fields.lookup` reads."""

from typing import Annotated, Any

from pydantic import AfterValidator

from headrace.core.fields import MISSING, FieldName, in_envelope
from headrace.processors.rules.values import shown


def _check_writable(name: str) -> str:
    if in_envelope(name):
        raise ValueError(f"{name} can only be read. Copy it into the document with concat.")
    return name


WritableField = Annotated[FieldName, AfterValidator(_check_writable)]


def put(data: dict[str, Any], path: str, value: object) -> None:
    """Set a field, making the objects above it. Raises ValueError if a value is in the way."""
    if path in data or "." not in path:
        data[path] = value
        return
    parts = path.split(".")
    holder: Any = data
    for depth, part in enumerate(parts, 1):
        if (slot := _slot(holder, part)) is None:
            above = ".".join(parts[: depth - 1])
            raise ValueError(f"there is no place for {path}, since {above} is {shown(holder)}")
        if depth == len(parts):
            holder[slot] = value
        elif _at(holder, slot) in (MISSING, None):
            holder[slot] = {}
        holder = holder[slot]


def take(data: dict[str, Any], path: str) -> Any:
    """Remove a field and return its value, or MISSING."""
    if path in data:
        return data.pop(path)
    holder: Any = None
    value: Any = data
    for part in path.split("."):
        holder, slot = value, _slot(value, part)
        if slot is None or (value := _at(holder, slot)) is MISSING:
            return MISSING
    return holder.pop(slot)


def _slot(holder: object, part: str) -> str | int | None:
    if isinstance(holder, dict):
        return part
    if isinstance(holder, list) and part.isdecimal() and int(part) < len(holder):
        return int(part)
    return None


def _at(holder: Any, slot: str | int) -> Any:
    return holder.get(slot, MISSING) if isinstance(holder, dict) else holder[slot]
