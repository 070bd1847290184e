"""Letters are read back as they were written, from both kinds of place."""

import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from headrace.connectors.context import Context
from headrace.connectors.destination import DeadLetter, StoredLetter
from headrace.connectors.file import letters as in_file
from headrace.connectors.kafka import letters as in_topic
from headrace.core.batch import Batch, Origin
from headrace.core.errors import DestinationError, ErrorInfo
from headrace.dataflows.repair.letters import Causes, Letter
from headrace.dataflows.repair.rereading import _redriven

NUMBERS = st.integers(0, 2**50)
MAYBE_BYTES = st.none() | st.binary(max_size=20)
HISTORY = {"offset": NUMBERS, "read_at": NUMBERS, "attempts": NUMBERS, "redrives": NUMBERS}
PLACES = st.sampled_from([("in/3", "in", 3), ("a/0", "a/0", None), ("é.jsonl", "é.jsonl", None)])
STAGES = st.sampled_from([("decode", None), ("encode", None), ("deliver", None), ("step", "step")])
LETTERS = st.builds(
    DeadLetter,
    st.just("job"),
    st.builds(
        lambda at, message, stack: ErrorInfo(
            type="Error", stage=at[0], step=at[1], message=message, stack=stack
        ),
        STAGES,
        st.text(),
        st.text(),
    ),
    st.builds(lambda place, **history: Origin(*place, **history), PLACES, **HISTORY),
    MAYBE_BYTES,
    MAYBE_BYTES,
    st.lists(st.tuples(st.text(max_size=5), MAYBE_BYTES), max_size=3),
    st.none() | NUMBERS,
)
FAILED = DeadLetter(
    "job",
    ErrorInfo(type="E", message="m", step="s"),
    Origin("in/3", "in", 3, 7),
    b"{}",
    b"k",
    [],
    5,
)


def through_topic(letter, without=()):
    value, key, headers, *_ = in_topic.render(letter, 1_000_000)
    headers = [header for header in headers if not header[0].endswith(without)]
    columns = {"values": [value], "keys": [key], "headers": [headers], "timestamps": [1]}
    batch = Batch(split="", topic="dead", partition=0, end=1, mark=1, offsets=[0], **columns)
    [stored] = in_topic.parse(batch, "job")
    return stored


def from_file(text, uncommitted=b""):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "dead.jsonl")).write_bytes(text + uncommitted)
        return list(in_file.read(Context("job", Path(), 100), {0: (path, len(text))}, None))


@settings(max_examples=60)
@given(LETTERS)
def test_a_letter_comes_back_as_it_was(letter):
    [stored] = from_file(in_file.render(letter)[0] + b"\n", b'{"half":')
    assert stored.letter == through_topic(letter).letter == letter
    assert stored.is_whole == (letter.value is not None or letter.error.stage == "deliver")


def test_letters_without_a_split_or_a_history_are_read():
    line = (
        b'{"format":1,"job":"job","failed_at":"2026-03-01T08:00:00Z","topic":"in","partition":3,'
        b'"offset":7,"error":{"type":"E","message":"m","step":"s"},"attempts":0,"timestamp":5,'
        b'"key":"k","headers":[],"value":"{}"}\n'
    )
    assert from_file(line)[0].letter == FAILED
    of_a_line = replace(FAILED, origin=Origin("in.jsonl", "in.jsonl", None, 7), timestamp=None)
    for letter in (FAILED, of_a_line):
        assert through_topic(letter, ("split", "read.at", "redrives")).letter == letter
    with pytest.raises(DestinationError, match="line 1 has format 2"):
        from_file(line.replace(b'"format":1', b'"format":2'))


def test_fifty_redrives_keep_the_origin_and_do_not_grow():
    letter, sizes = replace(FAILED, headers=[("own", b"1")]), []
    for _ in range(50):
        stored = through_topic(letter)
        [batch] = _redriven([stored], {})
        letter = replace(letter, origin=batch.origin(0), headers=batch.headers[0])
        sizes.append(len(str(in_topic.render(letter, 1_000_000))))
    assert letter.origin == Origin("in/3", "in", 3, 7, redrives=50)
    assert max(sizes) <= sizes[0] + 1


def test_causes_join_like_messages_and_stay_bounded():
    causes, now = Causes(), datetime.now(UTC)

    def add(type, message):
        failed = replace(FAILED, error=ErrorInfo(type=type, message=message, step="s"))
        return causes.add(Letter(StoredLetter(0, causes.total, now, failed), "new"))

    assert add("E", "order 17 of 'Ann' isn't paid") is add("E", 'order 9 of "Bo" isn\'t paid')
    for length in range(30):
        add("E", "x" * length)
    assert [(c.message, c.count) for c in causes.ranked()[:1]] == [("(other messages)", 21)]
    for number in range(1500):
        add(f"E{number}", "m")
    assert (causes.ranked()[0].type, causes.ranked()[0].count) == ("others", 501)
    assert sum(cause.count for cause in causes.ranked()) == causes.total == causes.new == 1532
