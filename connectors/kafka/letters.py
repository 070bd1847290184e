"""Dead letters in a topic, with the headers of Kafka Connect."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import cast

from headrace.connectors.context import Context
from headrace.connectors.destination import DeadLetter, StoredLetter
from headrace.connectors.kafka.scan import held, overlap, scan
from headrace.connectors.letters import FORMAT, require_format, was_read_whole
from headrace.core.batch import Batch, Origin, Output
from headrace.core.document import Header
from headrace.core.errors import DestinationError, ErrorInfo, Stage
from headrace.state.ranges import Ranges

# The most that Kafka's record format adds for each header.
_HEADER_FRAMING = 10
# The headers of more letters than this are out of the processor's cache before they are parsed.
_AT_ONCE = 40
_CONNECT, _OURS = "__connect.errors.", "headrace.errors."
_CONNECT_STAGES: dict[Stage, str] = {
    "decode": "VALUE_CONVERTER",
    "step": "TRANSFORMATION",
    "encode": "VALUE_CONVERTER",
    "deliver": "KAFKA_PRODUCE",
}
_STAGES = {name.encode(): stage for stage, name in _CONNECT_STAGES.items()}
_FORMAT = b"%d" % FORMAT

_Facts = dict[str, bytes]


def read(
    context: Context, topic: str, only: Mapping[int, Collection[int]] | None
) -> Iterator[StoredLetter]:
    offsets = held(context.kafka, topic) or {}
    wanted = {part: Ranges.of(only.get(part, ())) for part in offsets} if only is not None else {}
    offsets |= {part: overlap(offsets[part], places.hull) for part, places in wanted.items()}
    for batch in scan(context, topic, offsets, _AT_ONCE):
        yield from parse(batch, context.name, wanted.get(batch.partition or 0))


def parse(batch: Batch, job: str, wanted: Ranges | None = None) -> Iterator[StoredLetter]:
    """The job's letters among these messages, which may also be others' or Kafka Connect's."""
    part, name = batch.partition or 0, job.encode()
    explaining: set[str] = set()  # The names met so far that are not a record's own.
    columns = batch.offsets, batch.values, batch.keys, batch.headers, batch.timestamps
    for place, value, key, headers, time in zip(*columns, strict=True):
        if not headers or (wanted and place not in wanted):
            continue
        facts = cast(_Facts, dict(headers))
        version = facts.get("headrace.errors.format")
        if version is None or facts.get("__connect.errors.connector.name") != name:
            continue
        own = []
        if not explaining.issuperset(facts):
            explaining = explaining or set(filter(_explains, facts))
            own = [h for h in headers if h[0] not in explaining and not _explains(h[0])]
        try:
            if version != _FORMAT:
                require_format(int(version), _where(batch, place))
            stamp = facts.get("headrace.errors.timestamp")
            timestamp = None if stamp is None else int(stamp)
            letter = DeadLetter(job, _error(facts), _origin(facts), value, key, own, timestamp)
            failed_at = datetime.fromtimestamp((time or 0) / 1000, UTC)
        except (KeyError, ValueError, TypeError, AttributeError) as error:
            raise DestinationError(
                f"the dead letter at {_where(batch, place)} has bad headers "
                f"({type(error).__name__}: {error})"
            ) from None
        is_whole = "headrace.errors.cut.from.bytes" not in facts and was_read_whole(letter)
        yield StoredLetter(part, place, failed_at, letter, is_whole)


def _explains(name: str) -> bool:
    return name.startswith((_CONNECT, _OURS))


def _where(batch: Batch, place: int) -> str:
    return f"{batch.topic} partition {batch.partition} offset {place}"


def _error(facts: _Facts) -> ErrorInfo:
    name = facts["__connect.errors.class.name"].decode()
    stage = _STAGES[facts["__connect.errors.stage"]]
    if stage == "encode" and name == "decode":  # Connect has one name for the two.
        stage = "decode"
    language, address = facts.get("headrace.errors.language"), facts.get("headrace.errors.address")
    return ErrorInfo(
        type=facts["__connect.errors.exception.class.name"].decode(),
        message=facts["__connect.errors.exception.message"].decode("utf-8", "replace"),
        stage=stage,
        step=None if name == stage != "step" else name,
        stack=facts["__connect.errors.exception.stacktrace"].decode("utf-8", "replace"),
        origin="local" if language is None else "remote",
        language="python" if language is None else language.decode(),
        address=None if address is None else address.decode(),
    )


def _origin(facts: _Facts) -> Origin:
    topic = facts["__connect.errors.topic"].decode()
    partition = int(facts["__connect.errors.partition"])
    in_kafka = f"{topic}/{partition}"
    # A letter need not name its split. Connect's headers give a file the partition 0 too, but a
    # line has no timestamp.
    if split := facts.get("headrace.errors.split"):
        name = split.decode()
    else:
        name = in_kafka if partition or "headrace.errors.timestamp" in facts else topic
    return Origin(
        name,
        topic,
        partition if name == in_kafka else None,
        int(facts["__connect.errors.offset"]),
        int(facts.get("headrace.errors.read.at", 0)),
        int(facts["headrace.errors.attempts"]),
        int(facts.get("headrace.errors.redrives", 0)),
    )


def render(letter: DeadLetter, message_bytes: int) -> Output:
    # Without earlier letters' headers, a record that fails again and again does not grow.
    own = [header for header in letter.headers if not _explains(header[0])]
    value, key, room = letter.value, letter.key, message_bytes - 32
    message, stack = letter.error.message.encode(), letter.error.stack.encode()

    headers = own + _explanation(letter, message, stack)
    if _size(value, key, headers) > room:
        headers = own + _explanation(letter, message[:256].decode(errors="ignore").encode(), b"")
        if _size(value, key, headers) > room:
            # What is cut can still be fetched from the topic, partition and offset given.
            headers.append(("headrace.errors.cut.from.bytes", b"%d" % len(value or b"")))
            if _size(None, key, headers) > room:
                key, headers = None, headers[len(own) :]
            value = value and value[: max(room - _size(None, key, headers), 0)]
    # The timestamp is left to be set afresh, as the original may be what was refused.
    return value, key, headers, None, "", 0


def _explanation(letter: DeadLetter, message: bytes, stack: bytes) -> list[Header]:
    error, origin = letter.error, letter.origin
    headers: list[Header] = [
        ("__connect.errors.topic", origin.topic.encode()),
        ("__connect.errors.partition", b"%d" % (origin.partition or 0)),
        ("__connect.errors.offset", b"%d" % origin.offset),
        ("__connect.errors.connector.name", letter.job.encode()),
        ("__connect.errors.stage", _CONNECT_STAGES[error.stage].encode()),
        ("__connect.errors.class.name", (error.step or error.stage).encode()),
        ("__connect.errors.exception.class.name", error.type.encode()),
        ("__connect.errors.exception.message", message),
        ("__connect.errors.exception.stacktrace", stack),
        ("headrace.errors.format", _FORMAT),
        ("headrace.errors.split", origin.split.encode()),
        ("headrace.errors.read.at", b"%d" % origin.read_at),
        ("headrace.errors.redrives", b"%d" % origin.redrives),
        ("headrace.errors.attempts", b"%d" % origin.attempts),
    ]
    if letter.timestamp is not None:
        headers.append(("headrace.errors.timestamp", b"%d" % letter.timestamp))
    if error.origin == "remote":
        headers.append(("headrace.errors.language", error.language.encode()))
    if error.address is not None:
        headers.append(("headrace.errors.address", error.address.encode()))
    return headers


def _size(value: bytes | None, key: bytes | None, headers: Sequence[Header]) -> int:
    names, facts = zip(*headers, strict=True)
    framed = len("".join(names).encode()) + _HEADER_FRAMING * len(headers)
    return framed + sum(map(len, filter(None, (value, key, *facts))))
