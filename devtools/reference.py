"""Prints docs/reference.md, from the settings models. `make reference` runs it."""

from collections.abc import Iterator

from pydantic import BaseModel

from headrace.connectors.destination import DESTINATIONS
from headrace.connectors.listings.source import ListingSource
from headrace.connectors.source import SOURCES
from headrace.core.handlers import HANDLERS
from headrace.core.step import STEPS, Step
from headrace.dataflows.job import Job
from headrace.dataflows.reference.keys import Key, keys_of, summary
from headrace.dataflows.reference.scalars import code
from headrace.dataflows.reference.schema import Describer, plugins
from headrace.processors.rules.catalogue import CONSTRAINTS, TRANSFORMS
from headrace.processors.rules.plugin import FieldTransform, RecordTransform

OPENING = """\
<!-- Generated from the settings models by `make reference`. Edit their docstrings. -->

# Job file reference

Every key of a job file. [The job file](job-file.md) explains how to write
[durations, sizes, fields and paths](job-file.md#values). In a key, `a.b` is `b` in the section `a`.
"""

# Each has a title, the word for one of them, an opening, and the plugins by name.
FAMILIES = [
    ("Sources", "source", "`type` picks one.", plugins(SOURCES)),
    (
        "Destinations",
        "destination",
        "`type` picks one, under `destinations`, `dead_letters` or `duplicates`.",
        plugins(DESTINATIONS),
    ),
    ("Steps", "step", "`type` picks one. A step with `call` needs no `type`.", plugins(STEPS)),
    (
        "Constraints",
        "constraint",
        "Under `validations` in a [rules step](rules.md), as a mapping from name to keys. "
        "A list of such mappings can hold one constraint twice.",
        plugins(CONSTRAINTS),
    ),
    (
        "Record transforms",
        "transform",
        "Under `transforms.record` in a [rules step](rules.md). `plugin` picks one.",
        plugins(TRANSFORMS, RecordTransform),
    ),
    (
        "Field transforms",
        "transform",
        "Under `transforms.field.NAME` in a [rules step](rules.md). `plugin` picks one.",
        plugins(TRANSFORMS, FieldTransform),
    ),
    (
        "Error handlers",
        "handler",
        "Each is `{name, params}` with its keys under `params`, or a name alone. "
        "See [Errors](errors.md).",
        plugins(HANDLERS),
    ),
]

# Keys that several plugins inherit are listed once.
COMMON = {Step: "Every step", ListingSource: "Every listing"}

EXPLAINED_IN = {
    "kafka.md": ["kafka section", "kafka source", "kafka destination"],
    "dedup.md": ["dedup section"],
    "unattended.md": ["failure_ceiling section", "circuit_breaker section"],
    "files.md": ["file source"],
    "listings.md": ["Every listing", "full_text step"],
    "file-destinations.md": ["file destination"],
    "opensearch.md": ["opensearch destination"],
    "search.md": ["search destination"],
    "steps.md": ["python step"],
    "rules.md": ["rules step"],
    "remote-processors.md": ["http step", "mtap step"],
    "enriching.md": ["chunk step", "embed step", "llm step"],
}

_describer = Describer()


def page() -> str:
    sections = {
        key.name: model
        for key in keys_of(Job)
        if (model := _describer.value(key).sections.get("."))
    }
    titles = ["The job", *(title for title, *_ in FAMILIES)]
    parts = [OPENING, " · ".join(map(_link, titles)), "## The job"]
    parts.append(
        _table([_row(key.name, key, key.default, linked=sections) for key in keys_of(Job)])
    )
    for name, model in sections.items():
        parts += _entry(f"`{name}` section", [summary(model)], keys_of(model))
    for title, word, opening, kinds in FAMILIES:
        parts += [f"## {title}", opening, *_family(word, kinds)]
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


def _family(word: str, kinds: dict[str, type[BaseModel]]) -> Iterator[str]:
    names: dict[type[BaseModel], list[str]] = {}
    for name, kind in kinds.items():
        names.setdefault(kind, []).append(name)
    yield " · ".join(_link(f"`{name}` {word}", f"`{name}`") for name, *_ in names.values())
    common = dict(COMMON)
    for kind, (name, *others) in names.items():
        remarks = [summary(kind), *(f"`{other}` is the same." for other in others)]
        keys = keys_of(kind)
        for base, title in COMMON.items():
            if issubclass(kind, base):
                if common.pop(base, None):
                    yield from _entry(title, [], keys_of(base))
                keys = [key for key in keys if key.owner not in base.__mro__]
                remarks.append(f"It also takes the keys of {_link(title, title.lower())}.")
        if (level := getattr(kind, "applies_to", "both")) != "both":
            remarks.append(f"For `validations.{level}`.")
        if main := getattr(kind, "main_option", None):
            remarks.append(f"A bare value is `{main}`.")
        yield from _entry(f"`{name}` {word}", remarks, keys)


def _entry(title: str, remarks: list[str], keys: list[Key]) -> list[str]:
    pages = [page for page, titles in EXPLAINED_IN.items() if title.replace("`", "") in titles]
    remarks = [*remarks, *(f"More in [{page}]({page})." for page in pages)]
    return [f"### {title}", " ".join(remarks), _table(list(_rows(keys)))]


def _rows(keys: list[Key], prefix: str = "", defaults: object = None) -> Iterator[str]:
    for key in keys:
        default = getattr(defaults, key.attribute, key.default)
        yield _row(prefix + key.name, key, default)
        for path, model in _describer.value(key).sections.items():
            inner = default if isinstance(default, BaseModel) else None
            yield from _rows(keys_of(model), prefix + key.name + path, inner)


def _row(name: str, key: Key, default: object, linked: object = ()) -> str:
    value = _describer.value(key)
    words, shown = value.words, "required" if key.is_required else ""
    if default not in (None, "", [], {}) and not isinstance(default, BaseModel):
        shown = code(value.write(default))
        if {"type": "null"} in value.schema.get("anyOf", ()):
            words += ", or `null`"
    if name in linked:
        words = words.replace("section", _link(f"`{name}` section", "section"))
    cells = [f"`{name}`", words, shown, key.meaning]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _table(rows: list[str]) -> str:
    head = ["| Key | Value | Default | Meaning |", "|---|---|---|---|"]
    return "\n".join([*head, *rows]) if rows else ""


def _link(title: str, text: str | None = None) -> str:
    return f"[{text or title}](#{title.replace('`', '').replace(' ', '-').lower()})"


if __name__ == "__main__":
    print(page(), end="")
