"""Dead letters as JSON Lines."""

import base64
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from headrace.connectors.context import Context
from headrace.connectors.destination import DeadLetter, StoredLetter
from headrace.connectors.letters import FORMAT, require_format, was_read_whole
from headrace.core.batch import Origin, Output
from headrace.core.errors import DestinationError, ErrorInfo
from headrace.state.ranges import Ranges


class _Version(Struct):
    format: int


class _Valued(Struct, kw_only=True):
    value: str | None = None
    value_base64: bytes | None = None

    def as_bytes(self) -> bytes | None:
        return self.value_base64 if self.value is None else self.value.encode()


class _Header(_Valued):
    name: str


class _Line(_Valued):
    format: Literal[1]
    job: str
    failed_at: datetime
    error: ErrorInfo
    attempts: int
    timestamp: int | None
    headers: list[_Header]
    file: str = ""
    line: int = 0
    topic: str = ""
    partition: int | None = None
    offset: int = 0
    split: str = ""
    read_at: int = 0
    redrives: int = 0
    key: str | None = None
    key_base64: bytes | None = None


_BYTES_AT_ONCE = 64 * 1024
_read_line = msgspec.json.Decoder(_Line).decode


def read(
    context: Context,
    parts: Mapping[int, tuple[Path, int]],
    only: Mapping[int, Collection[int]] | None,
) -> Iterator[StoredLetter]:
    """`parts` has each part file with its committed length."""
    for part, (path, length) in sorted(parts.items()):
        wanted = None if only is None else Ranges.of(only.get(part, ()))
        if not length or (wanted is not None and not wanted):
            continue
        number = 0
        for texts in _lines(path, length):
            for text in texts:
                number += 1
                if wanted is not None and number not in wanted:
                    continue
                try:
                    line = _read_line(text)
                except (msgspec.DecodeError, UnicodeDecodeError) as error:
                    raise _unreadable(text, f"{path} line {number}", error) from None
                if line.job == context.name:
                    letter = _letter(line)
                    yield StoredLetter(part, number, line.failed_at, letter, was_read_whole(letter))
            if wanted is not None and number >= wanted.hull.stop:
                break


def _lines(path: Path, length: int) -> Iterator[list[bytes]]:
    """Those within the first `length` bytes, some at a time."""
    try:
        with path.open("rb", _BYTES_AT_ONCE) as file:
            while (left := length - file.tell()) > 0:
                # This reads on until it has more than it is asked for.
                if not (lines := file.readlines(min(left - 1, _BYTES_AT_ONCE) or 1)):
                    raise DestinationError(f"{path} is shorter than this job left it. Put it back.")
                if (over := file.tell() - length) > 0:
                    lines[-1] = lines[-1][:-over]
                yield lines
    except OSError as error:
        raise DestinationError(f"{path} cannot be read: {error.strerror}") from error


def _unreadable(text: bytes, where: str, error: Exception) -> DestinationError:
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        require_format(msgspec.json.decode(text, type=_Version).format, where)
    return DestinationError(
        f"{where} is not as this job wrote it ({error}). Undo the change; "
        "`headrace dlq export` gives letters to edit."
    )


def _letter(line: _Line) -> DeadLetter:
    split, topic, partition, offset = line.split or line.file, line.file, line.partition, line.line
    if partition is not None:
        split, topic, offset = line.split or f"{line.topic}/{partition}", line.topic, line.offset
    return DeadLetter(
        line.job,
        line.error,
        Origin(split, topic, partition, offset, line.read_at, line.attempts, line.redrives),
        line.as_bytes(),
        line.key_base64 if line.key is None else line.key.encode(),
        [(header.name, header.as_bytes()) for header in line.headers] if line.headers else [],
        line.timestamp,
    )


def render(letter: DeadLetter) -> Output:
    origin = letter.origin
    line = {
        "format": FORMAT,
        "job": letter.job,
        "failed_at": datetime.now(UTC),
        **place_as_json(origin),
        "split": origin.split,
        "read_at": origin.read_at,
        "error": letter.error,
        "attempts": origin.attempts,
        "redrives": origin.redrives,
        "timestamp": letter.timestamp,
        **as_json("key", letter.key),
        "headers": [{"name": name, **as_json("value", v)} for name, v in letter.headers],
        **as_json("value", letter.value),
    }
    return msgspec.json.encode(line), None, None, None, "", 0


def place_as_json(origin: Origin) -> dict[str, object]:
    if origin.partition is None:
        return {"file": origin.topic, "line": origin.offset}
    return {"topic": origin.topic, "partition": origin.partition, "offset": origin.offset}


def as_json(name: str, value: bytes | None) -> dict[str, str | None]:
    try:
        return {name: None if value is None else value.decode()}
    except UnicodeDecodeError:
        return {f"{name}_base64": base64.b64encode(value or b"").decode()}
