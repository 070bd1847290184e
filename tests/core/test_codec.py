import json
import pickle
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace.core import InvalidRecord, codec
from tests.support.strategies import documents


@given(documents)
def test_a_round_trip_changes_nothing(doc):
    assert json.loads(codec.encode(codec.decode(json.dumps(doc).encode()))) == doc


@pytest.mark.parametrize(
    "number",
    [
        "18446744073709551617",
        "-9223372036854775809",
        "7" * 400,
        "7" * 20_000,
        "12345678901234567.89",
        "0.1000000000000000000001",
        "1e999",
        "1e-999",
    ],
    ids=lambda number: number[:24],
)
def test_numbers_keep_their_digits(number):
    text = b'{"n":%s}' % number.encode()
    assert codec.encode(pickle.loads(pickle.dumps(codec.decode(text)))) == text


@given(
    st.lists(
        st.from_regex(r"-?[1-9]\.[0-9]{1,22}([eE][-+]?[0-9]{1,3})?", fullmatch=True), max_size=3
    ),
    st.sampled_from([",", ", "]),
)
def test_numbers_in_a_vector_keep_their_digits(numbers, comma):
    text = b'{"v":[%s]}' % comma.join(["0.12345678901234568"] * 300 + numbers).encode()
    (data,) = codec.decode_all([text], len(text))
    assert codec.canonical(data) == codec.canonical(codec.decode(text))
    written = json.loads(codec.encode(data), parse_float=Decimal)
    assert written == json.loads(text, parse_float=Decimal)


def test_an_exact_number_is_still_a_float_to_a_step():
    assert codec.decode(b'{"n": 0.10000000000000001}')["n"] * 2 == 0.2


def nested(levels):
    return b'{"a":' + b"[" * (levels - 1) + b"]" * (levels - 1) + b"}"


BAD = [
    (b'{"a": 1', "not valid JSON"),
    (b'{"a": NaN}', "not valid JSON"),
    (b'{"a": %s, "b": NaN}' % (b"1" * 5000), "not valid JSON"),
    (b"", "not valid JSON"),
    (b'{"a": "\xff"}', "UTF-8"),
    ('{"a": 1}'.encode("utf-16"), "UTF-16"),
    (b'{"a": 1}\r{"a": 2}', "ended by LF"),
    (b"[", "one object"),
    (b"[1]", "an array, not an object"),
    (b"7", "a number, not an object"),
    (b'{"a": 1e99999999999999999999}', "exponent"),
    (nested(257), "256 levels"),
    (nested(100_000), "256 levels"),
    (b'{"a": "%s"}' % (b"x" * 300_000), "limit of 250,000 bytes"),
]


@pytest.mark.parametrize(("value", "cause"), BAD, ids=[cause for _, cause in BAD])
def test_a_bad_record_is_refused_with_its_cause(value, cause):
    with pytest.raises(InvalidRecord, match=cause):
        codec.decode(value, 250_000)


def test_a_batch_is_held_to_the_same_rules():
    wide = json.dumps({"a": [[{}]] * 500}).encode()
    good = [nested(256), wide, b'\xef\xbb\xbf{"a": 1}', b'{"a": %s}' % (b"1" * 5000)]
    decoded = codec.decode_all([*(value for value, _ in BAD), None, *good], 250_000)
    assert decoded == [None] * (len(BAD) + 1) + [codec.decode(value) for value in good]


@given(st.lists(st.binary(max_size=12) | documents.map(lambda doc: json.dumps(doc).encode())))
def test_any_bytes_decode_or_are_refused(values):
    def one(value):
        try:
            return codec.decode(value, 60)
        except InvalidRecord:
            return None

    assert codec.decode_all(values, 60) == list(map(one, values))


def test_numpy_values_can_be_written():
    data = {"v": np.arange(2), "x": np.float32(0.5), "y": np.float64(1.5)}
    assert codec.encode(data) == b'{"v":[0,1],"x":0.5,"y":1.5}'


def test_everything_that_a_json_parser_must_accept(shared_data):
    files = list((shared_data / "formats/JSONTestSuite/test_parsing").iterdir())
    assert len(files) == 95
    for file in files:
        text = b'{"value": %s}' % file.read_bytes()
        assert json.loads(codec.encode(codec.decode(text))) == json.loads(text), file.name
