"""The one step of every Python contender. `peers/streams/Dedup.java` does the same in Java."""

from typing import Any


def process(data: dict[str, Any]) -> None:
    """Validate a document, then change it in place."""
    for field in ("id", "title", "text"):
        value = data.get(field)
        if not isinstance(value, str) or not value or value.isspace():
            raise ValueError(f"{field} must be a string that is not blank")
    data["title"] = data["title"].strip()
    categories = data.get("categories")
    data["primary_category"] = categories[0] if categories else None
    data["author_count"] = len(data.get("authors") or ())
    data.pop("comment", None)


def step(doc: Any) -> None:
    """The same as a Headrace step."""
    process(doc.data)


def heavy_step(doc: Any) -> None:
    """The same, and then enough work in Python to keep a core busy."""
    step(doc)
    checksum = 0
    for letter in doc.data["text"] * 8:
        checksum = (checksum * 31 + ord(letter)) % 65521
