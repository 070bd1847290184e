"""Times and other people's text, on the command line."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache

# Controls, line separators, and what turns the direction of text around.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: object) -> str:
    """On one line, and with nothing that a terminal would act on."""
    if (given := str(text)).isprintable():
        return given
    return _ACTIVE.sub(lambda found: json.dumps(found[0])[1:-1].replace("\x7f", r"\u007f"), given)


def as_json(value: object) -> str:
    return json_bytes(value).decode()


def json_bytes(value: object) -> bytes:
    """As inert as text is."""
    data = _encoder()(value)
    return data if data.isascii() and 0x7F not in data else inert(data.decode()).encode()


@cache
def _encoder() -> Callable[[object], bytes]:
    from headrace.core import codec

    return codec.encode


def moment(time: datetime) -> str:
    """`time` is in UTC. The encoder is several times as fast as `isoformat`."""
    return _encoder()(time)[1:20].decode() + "Z"


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def read_time(text: str | None, option: str) -> datetime | None:
    """A time, in UTC unless it has a zone; or a duration, meaning that long ago."""
    from pydantic import TypeAdapter

    from headrace.core import ConfigError
    from headrace.core.settings import Seconds

    if text is None:
        return None
    given = text.strip().lower().removesuffix("ago").strip()
    try:
        if given.endswith(tuple("smhdw")):
            ago = TypeAdapter(Seconds).validate_python(given)
            return datetime.now(UTC) - timedelta(seconds=ago)
        time = datetime.fromisoformat(given.upper())
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        fix = "Write it like 2026-03-01T08:00:00Z, or like 2h for two hours ago."
        raise ConfigError(f"{option}: {text!r} is not a time. {fix}") from None
