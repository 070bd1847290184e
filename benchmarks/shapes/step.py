"""The step, which does next to nothing so that the rest is what gets timed."""

from typing import Any


def process(data: dict[str, Any]) -> None:
    if data.get("bad"):
        raise ValueError(f"record {data['id']} is bad")
    data["seen"] = True


def step(doc: Any) -> None:
    process(doc.data)
