"""The settings that say how a file is read."""

import codecs
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, PositiveInt

from headrace.core.settings import Names, Settings

Format = Literal[
    "jsonl", "json", "csv", "tsv", "parquet", "text", "markdown", "html", "pdf", "docx"
]
CellType = Literal["text", "integer", "number", "boolean", "json"]

_TYPE_SPELLINGS = {
    "string": "text",
    "str": "text",
    "int": "integer",
    "float": "number",
    "decimal": "number",
    "bool": "boolean",
}


def _check_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is not an encoding. Try utf-8, cp1252 or utf-16.") from None
    return codecs.lookup(name).name.removesuffix("-sig")


def _check_delimiter(given: str) -> str:
    delimiter = "\t" if given in ("tab", r"\t") else given
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise ValueError("should be one character, such as ';', or tab")
    return delimiter


def _dotted(path: str) -> str:
    """JSONPath's `$.data.items[*]` is `data.items`."""
    path = path.removesuffix("[*]").removeprefix("$.")
    if "[" in path or "*" in path or ".." in path:
        raise ValueError("should be keys with dots between them, such as data.items")
    return "" if path == "$" else path


def _usual_spelling(given: object) -> object:
    return _TYPE_SPELLINGS.get(given, given) if isinstance(given, str) else given


_AnySpelling = BeforeValidator(
    _usual_spelling, json_schema_input_type=Literal[(*get_args(CellType), *_TYPE_SPELLINGS)]
)


class Options(Settings):
    format: Format | None = None
    """By default, each file's extension says."""
    encoding: Annotated[str, AfterValidator(_check_encoding)] = "utf-8"
    """Of the text, such as `cp1252` for Excel's plain CSV or `utf-16` for its Unicode text."""
    records: Annotated[str, AfterValidator(_dotted)] = ""
    """For JSON: the path to the array of records, such as `data.items`."""

    delimiter: Annotated[str, AfterValidator(_check_delimiter)] | None = None
    """For CSV: one character, or `tab`. By default it is found in each file."""
    quoted: bool = True
    """For CSV: `false` makes `"` an ordinary character."""
    header_line: PositiveInt | None = None
    """For CSV: the header's line. By default it is the first row below any title."""
    columns: Names = []
    """For CSV: the names for a file without a header, or in place of those at `header_line`."""
    types: dict[str, Annotated[CellType, _AnySpelling]] = {}
    """For CSV: the type of each column that is not to be text. An empty cell is then null."""
    decimal: Literal[".", ","] = "."
    """For CSV: the decimal mark in typed columns. Thousands separators are refused."""

    @property
    def line_break_bytes(self) -> int:
        return {"utf-16": 2, "utf-32": 4}.get(self.encoding[:6], 1)
