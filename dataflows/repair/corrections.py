"""Letters as JSON, and corrected content read back from the same."""

from codecs import BOM_UTF8
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from headrace.connectors.file.letters import as_json, place_as_json
from headrace.core import codec
from headrace.core.errors import ConfigError, InvalidRecord
from headrace.dataflows.repair.letters import Letter, parse_id

MAX_BYTES = 256 * 1024 * 1024
"""Of content in one redrive. Every start of the job reads it until the redrive is done."""

_FORM = 'A line is {"id": "0:17", "value": {...}}, as `headrace dlq export` writes it.'


class _Line(Struct):
    id: str
    value: Raw = Raw()
    value_base64: bytes | None = None


class Correction(Struct):
    """If its value is the letter's own, the letter is redriven as it is."""

    value: bytes | None
    is_document: bool = True
    """False for text or bytes."""
    where: str = "the correction"


def brief(letter: Letter) -> dict[str, object]:
    error, origin = letter.stored.letter.error, letter.stored.letter.origin
    return {
        "id": letter.id,
        "state": letter.state,
        "failed_at": letter.stored.failed_at,
        **place_as_json(origin),
        "error": {
            "stage": error.stage,
            "step": error.step,
            "type": error.type,
            "message": error.message,
        },
        "attempts": origin.attempts,
        "redrives": origin.redrives,
        "whole": letter.stored.is_whole,
    }


def in_full(letter: Letter) -> dict[str, object]:
    record = letter.stored.letter
    return {
        **brief(letter),
        "error": record.error,
        "timestamp": record.timestamp,
        **as_json("key", record.key),
        "headers": [{"name": name, **as_json("value", value)} for name, value in record.headers],
        **as_json("value", record.value),
    }


def to_edit(letter: Letter, is_json: bool) -> dict[str, object]:
    """`is_json`: the source's records are, so one that can be decoded is given as an object."""
    record = letter.stored.letter
    line: dict[str, object] = {"id": letter.id, "error": str(record.error)[:300]}
    if is_json and (document := document_of(letter)):
        line["value"] = Raw(document)
        return line
    return line | as_json("value", record.value)


def document_of(letter: Letter) -> bytes | None:
    """The letter's JSON object on one line, if it holds one that the job could read."""
    record = letter.stored.letter
    if not (record.value and letter.stored.is_whole):
        return None
    try:
        if record.error.stage == "decode":  # One that got further has passed these checks.
            codec.decode(record.value)
        return one_line(record.value)
    except (InvalidRecord, msgspec.DecodeError):
        return None


def one_line(document: bytes) -> bytes:
    return msgspec.json.format(document.removeprefix(BOM_UTF8), indent=-1)


def read_file(path: Path, ids: Sequence[str] = ()) -> dict[str, Correction]:
    """By id. With one id given, the file may also be just that letter's document."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        text = data.decode("utf-8-sig") if len(data) <= MAX_BYTES else None
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text") from None
    if text is None:
        raise ConfigError(f"{path} is over the limit of {MAX_BYTES:,} bytes. Split it.")
    lines = text.encode().splitlines()
    with suppress(InvalidRecord):
        # One object may take many lines.
        whole = codec.decode(text.encode())
        lines = [codec.encode(whole)]
        if len(ids) == 1 and not _is_exported(whole):
            return {_plain(ids[0]): Correction(lines[0], True, str(path))}

    found: dict[str, Correction] = {}
    for number, line in enumerate(lines, 1):
        if line.strip():
            name, correction = _parse(line, f"{path} line {number}")
            if name in found:
                raise ConfigError(f"{correction.where} has {name}, as {found[name].where} does")
            found[name] = correction
    if not found:
        raise ConfigError(f"{path} is empty. {_FORM}")
    return found


def _is_exported(data: dict[str, object]) -> bool:
    with suppress(ConfigError):
        parse_id(str(data.get("id")))
        return "value" in data or "value_base64" in data
    return False


def _plain(name: str) -> str:
    return ":".join(map(str, parse_id(name)))


def _parse(text: bytes, where: str) -> tuple[str, Correction]:
    try:
        line = msgspec.json.decode(text, type=_Line)
        value = bytes(line.value)
        if value.startswith(b"{"):
            return _plain(line.id), Correction(value, True, where)
        if not value and line.value_base64 is None:
            raise ConfigError("it has no value")
        other = msgspec.json.decode(value or b"null", type=str | None)
        given = line.value_base64 if other is None else other.encode()
        return _plain(line.id), Correction(given, False, where)
    except (msgspec.DecodeError, RecursionError, ConfigError) as error:
        raise ConfigError(f"{where}: {error}. {_FORM}") from None
