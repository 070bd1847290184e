"""The parse_date transform. Whatever has two readings is refused, not guessed."""

import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from email.utils import parsedate_to_datetime
from typing import Annotated, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, model_validator

from headrace.core.settings import as_list, problem, suggest
from headrace.processors.rules.code import Code
from headrace.processors.rules.field_transforms import emit_conversion
from headrace.processors.rules.plugin import FieldTransform
from headrace.processors.rules.values import as_decimal, as_text

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECONDS = {"unix": 1_000_000, "unix_ms": 1000}
_MAX_LENGTH = 200
_MONTH_NAMES = """
    january february march april may june july august september october november december
"""
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3])
} | {"sept": 9}

# `fromisoformat` alone would read the offset of 2024-01-31-05:00 as a time, and a fraction of an
# hour or minute as one of a second.
_ISO = re.compile(r"\d{4}-?\d\d-?\d\d([Tt ]\d\d(?![.,]|:\d\d[.,]).*)?", re.ASCII)
# `parsedate_to_datetime` alone guesses centuries and ignores zones that it does not know.
_MAIL = re.compile(
    r"(?:[a-z]{3}, *)?\d\d? [a-z]{3} [1-9]\d{3} \d\d:\d\d(?::\d\d)? "
    r"(?:[-+]\d{4}|UTC?|GMT|Z|[ECMP][SD]T)",
    re.ASCII | re.IGNORECASE,
)
_CLOCK = r"(?:,? +(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?)?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_WRITTEN = [
    re.compile(layout + _CLOCK, re.ASCII | re.IGNORECASE)
    for layout in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<first>\d\d?)[-/.](?P<middle>\d\d?)[-/.](?P<year>\d{4})",
        _DAY + r"[ -](?P<name>[a-z]+)\.?,?[ -](?P<year>\d{4})",
        r"(?P<name>[a-z]+)\.? " + _DAY + r",? (?P<year>\d{4})",
    )
]


def _directives(layout: str) -> set[str]:
    return set(re.findall("%(.)", layout))


def _check_format(layout: str) -> str:
    if layout == "iso" or layout in _MICROSECONDS:
        return layout
    if "Z" in _directives(layout):
        raise ValueError(
            "%Z would drop the zone. Use %z, or write the name out and set `timezone`."
        )
    if not _directives(layout) & set("YyGcx"):
        raise ValueError("should be iso, unix, unix_ms or a format with a year, such as %d.%m.%Y")
    if "I" in _directives(layout) and "p" not in _directives(layout):
        raise ValueError("%I needs %p to tell morning from afternoon. %H is the 24-hour clock.")
    try:
        datetime.strptime(_EPOCH.strftime(layout), layout)
    except (ValueError, re.error) as error:
        raise ValueError(f"is not a usable format: {error}") from None
    return layout


def _check_output(layout: str) -> str:
    names = ["iso", "date", *_MICROSECONDS]
    if layout not in names and not _directives(layout):
        raise ValueError(f"is neither a name nor a format such as %Y-%m. {suggest(layout, names)}")
    return layout


def _check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = suggest(name, available_timezones())
        hint = hint if hint.startswith("Did") else "Write it like UTC or Europe/Paris."
        raise ValueError(f"{name!r} is not a known time zone. {hint}") from None
    return name


class ParseDate(FieldTransform):
    """Reads a date or time and writes it in one form. What has two readings fails."""

    formats: Annotated[
        list[Annotated[str, AfterValidator(_check_format)]],
        BeforeValidator(as_list),
    ] = []
    """The only forms to accept: `strptime` formats, `iso`, `unix` or `unix_ms`. A value that two of
    them read differently fails."""
    day_first: bool | None = None
    """How to read dates like `01/02/2024`."""
    timezone: Annotated[str, AfterValidator(_check_zone)] | None = None
    """Such as `Europe/Paris`. Times without a zone are taken to be in it, and others are converted
    to it. A local time that a change of the clocks skipped or repeated fails."""
    output: Annotated[str, AfterValidator(_check_output)] = "iso"
    """`iso` (a date stays a date), `date`, `unix`, `unix_ms` or a `strftime` format. Unix times
    need a zone."""

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        if self.formats and self.day_first is not None:
            raise problem("cannot go with `formats`, which already give the order", "day_first")
        return self

    def emit(self, code: Code) -> None:
        formats, day_first, output = self.formats, self.day_first, self.output
        zone = ZoneInfo(self.timezone) if self.timezone else None

        def convert(value: object) -> str | int:
            text = (value if type(value) is str else as_text(value)).strip()
            if len(text) > _MAX_LENGTH:
                raise ValueError("it is too long for a date")
            try:
                moment = _by_formats(text, formats) if formats else _by_shape(text, day_first)
                return _write(moment, output, zone)
            except OverflowError:
                raise ValueError("it is outside the years 1 to 9999") from None

        emit_conversion(code, convert, convert)


def _from_iso(text: str) -> date | None:
    if not (match := _ISO.fullmatch(text)):
        return None
    return datetime.fromisoformat(text.upper()) if match[1] else date.fromisoformat(text)


def _by_formats(text: str, formats: list[str]) -> date:
    readings = {moment for layout in formats if (moment := _by_format(text, layout))}
    if len(readings) > 1:
        both = " or ".join(sorted(moment.isoformat() for moment in readings))
        raise ValueError(f"it is ambiguous: by the `formats` it could be {both}")
    if not readings:
        raise ValueError(f"it is not a date in the form {' or '.join(formats)}")
    return readings.pop()


def _by_format(text: str, layout: str) -> date | None:
    try:
        if layout == "iso":
            return _from_iso(text)
        if layout not in _MICROSECONDS:
            moment = datetime.strptime(text, layout)
            # strptime does without leading zeros, and so picks a reading of 2024111 for %Y%m%d.
            if text.isdigit() and "%f" not in layout and len(text) != len(_EPOCH.strftime(layout)):
                return None
            return moment if _directives(layout) & set("HIMSXcz") else moment.date()
        number = as_decimal(text)
        if number is None or number.copy_abs() > Decimal("1e16"):
            return None
        return _EPOCH + timedelta(microseconds=round(number * _MICROSECONDS[layout]))
    except (ValueError, OverflowError):
        return None


def _by_shape(text: str, day_first: bool | None) -> date:
    if moment := _from_iso(text):
        return moment
    for layout in _WRITTEN:
        if match := layout.fullmatch(text):
            return _from_parts(match.groupdict(), day_first)
    if _MAIL.fullmatch(text):
        sent = parsedate_to_datetime(text)
        return sent if sent.tzinfo else sent.replace(tzinfo=UTC)  # As for -0000.
    raise ValueError("it is not a date in a known form. Give its form in `formats`.")


def _from_parts(parts: dict[str, str], day_first: bool | None) -> date:
    if "first" in parts:
        first, middle = int(parts["first"]), int(parts["middle"])
        if day_first is None and first != middle and max(first, middle) <= 12:
            raise ValueError("it is ambiguous: day or month first? Set `day_first` or `formats`.")
        day_first = first > middle if day_first is None else day_first
        day, month = (first, middle) if day_first else (middle, first)
    elif "name" in parts:
        if parts["name"].lower() not in _MONTHS:
            raise ValueError(f"{parts['name']!r} is not the English name of a month")
        day, month = int(parts["day"]), _MONTHS[parts["name"].lower()]
    else:
        day, month = int(parts["day"]), int(parts["month"])
    calendar_day = date(int(parts["year"]), month, day)
    if not parts["hour"]:
        return calendar_day
    clock = time(int(parts["hour"]), int(parts["minute"]), int(parts["second"] or 0))
    return datetime.combine(calendar_day, clock)


def _write(moment: date, output: str, zone: ZoneInfo | None) -> str | int:
    if isinstance(moment, datetime) and zone:
        moment = _in_zone(moment, zone)
    if output == "iso":
        return moment.isoformat()
    if output == "date":
        return (moment.date() if isinstance(moment, datetime) else moment).isoformat()
    if output not in _MICROSECONDS:
        return moment.strftime(output)
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time(), zone)
    if moment.tzinfo is None:
        raise ValueError("it has no time zone, which a Unix time needs. Set `timezone`.")
    return (moment - _EPOCH) // timedelta(microseconds=_MICROSECONDS[output])


def _in_zone(moment: datetime, zone: ZoneInfo) -> datetime:
    if moment.tzinfo:
        return moment.astimezone(zone)
    moment = moment.replace(tzinfo=zone)
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise ValueError(f"the clocks changed then in {zone.key}, so it happened twice or never")
    return moment
