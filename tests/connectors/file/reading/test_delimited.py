import csv
import json
from io import StringIO
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace.connectors.file.reading import delimited, feed
from headrace.core import SourceError
from tests.support.file_source import read, records

ROWS = [{"id": "007", "name": "Zoë"}, {"id": "1e3", "name": ""}]


def test_csv_spectrum(shared_data):
    files = sorted((shared_data / "formats/csv-spectrum/csvs").glob("*.csv"))
    assert len(files) == 11
    for file in files:
        expected = json.loads((file.parents[1] / "json" / f"{file.stem}.json").read_bytes())
        assert records(file.read_bytes(), file.name) == expected


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("id,name\n007,Zoë\n1e3,", [2, 3]),
        ("\ufeffid;name\r\n007;Zoë\r\n1e3;\r\n", [2, 3]),
        ("id\tname\r007\tZoë\r1e3\t\r", [2, 3]),
        ("sep=:\nid:name\n007:Zoë\n1e3:\n", [3, 4]),
        ("\n\n id | name \n|\n007|Zoë\n\n  \n1e3|\n", [5, 8]),
        ("People,\n,\nid,name\n007,Zoë\n1e3,\n", [4, 5]),
        ("People, March\nid;name\n007;Zoë\n1e3;\n", [3, 4]),
        ("People\nby id\n\nid,name\n007,Zoë\n1e3,\n", [5, 6]),
        ('"id","name",\n"007","Zoë",\n"1e3","",\n', [2, 3]),
    ],
)
def test_a_table_as_people_save_it(text, lines):
    found = read(text, "IN.CSV")
    assert list(found) == lines
    assert list(map(json.loads, found.values())) == ROWS


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("007,Zoë\n1e3,", {"columns": ["id", "name"]}),
        ("x,x\n007,Zoë\n1e3,", {"columns": ["id", "name"], "header_line": 1}),
        ("Made:,today\nid,name\n007,Zoë\n1e3,", {"header_line": 2}),
        ("id name\n007 Zoë\n1e3 ", {"delimiter": " "}),
    ],
)
def test_settings_settle_the_rest(text, options):
    assert records(text, "in.csv", **options) == ROWS


def test_other_shapes():
    assert records('a\\b,"c\nd"\n1,2', "in.csv") == [{"a\\b": "1", "c\nd": "2"}]
    assert records('a, "b"\n' + '1, "x, y"\n' * 3, "in.csv") == [{"a": "1", "b": "x, y"}] * 3
    assert records("a;b\n1;2\n", "in.tsv") == [{"a": "1", "b": "2"}]
    assert records("a\nx,y\nx,y", "in.tsv") == [{"a": "x,y"}] * 2
    assert records(",a\n0,x\n", "in.csv") == [{"column_1": "0", "a": "x"}]
    assert records("a,b\tc\n1,2\t3\n", "in.tsv") == [{"a,b": "1,2", "c": "3"}]
    assert records('a\tb\n"x" y\t"\n', "in.tsv", quoted=False) == [{"a": '"x" y', "b": '"'}]
    assert records("a,b\n", "in.csv") == records("\n", "in.csv") == []
    assert records("\n" * 300 + "a,b\n1,2", "in.csv") == [{"a": "1", "b": "2"}]


@pytest.mark.parametrize("rows", ["Smith, John\nDoe, Jane", "1,5\n2,5"])
def test_the_header_of_one_column_is_not_taken_for_a_title(rows):
    assert all("2 cell(s) for 1 column" in why for why in read(f"x\n{rows}", "in.csv").values())


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("a;b,c\n1;2,5\n", {}, "could be ',' or ';'"),
        ("Stock;;;4 March\na;b;c;d\n1;2;3;4\n", {}, "could be line 1 or line 2"),
        ("a,a\n1,2\n", {}, "two columns are named 'a'"),
        ("Made:,today\na,b,c\n1,2,3\n4,5,6\n", {}, "line 1 names 2 column.*header_line"),
        ('a,"b\n1,2\n3,4\n', {}, "quote that is not closed"),
        ("é,b\n".encode("cp1252"), {}, "Set `encoding`"),
        ("a,b\n".encode("utf-16-le"), {}, "Set `encoding`"),
        ("year\n1\n", {"types": {"Year": "integer"}}, "Did you mean 'year'"),
        ("a\n1\n", {"header_line": 5}, "no header at line 5"),
    ],
)
def test_what_is_ambiguous_is_refused(data, options, message):
    with pytest.raises(SourceError, match=f"in.csv cannot be read: .*{message}"):
        read(data, "in.csv", **options)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (b"1", "1 cell(s) for 2 column(s)"),
        (b"1,2,3", "3 cell(s)"),
        (b'1,"x"y', "quote"),
        (b"a,b", "repeats the header"),
        (b"1,\xe9", "cp1252"),
        (b'1,"' + b"x" * 200, "limit of 100 bytes"),
    ],
)
def test_a_bad_row_spoils_no_other(row, message):
    found = read(b"a,b\n0,0\n" + row + b"\n2,2\n", "in.csv", max_bytes=100)
    assert message in found.pop(3)
    assert found == {2: b'{"a":"0","b":"0"}', 4: b'{"a":"2","b":"2"}'}


@pytest.mark.parametrize("later", ["plain", '"quoted, too"'])
@pytest.mark.parametrize("limit", [200, 10**6])
def test_an_unclosed_quote_merges_no_rows(later, limit):
    lines = [f"{n},{later}" for n in range(1, 101)]
    lines[1] = '2,"open'
    with patch.object(feed, "CHUNK", 64):
        found = read("\n".join(["n,text", *lines]), "in.csv", max_bytes=limit)
    assert "quote in this row is not closed" in found.pop(3)
    assert [json.loads(value)["n"] for value in found.values()] == ["1", *map(str, range(3, 101))]


def test_quotes_that_never_close_are_each_scanned_once():
    with patch.object(delimited.header, "parse", wraps=delimited.header.parse) as parse:
        found = read("a,b\n" + 'x","\n' * 20_000, "in.csv")
    assert len(found) == 20_000
    assert parse.call_count < 20_010


def test_a_cell_of_a_megabyte_and_many_lines_is_intact():
    text = 'a "line", of text\r\n' * 60_000
    found = read('n,text\n1,"' + text.replace('"', '""') + '"\n2,x', "in.csv")
    assert {n: json.loads(value)["text"] for n, value in found.items()} == {2: text, 60_003: "x"}


@pytest.mark.parametrize(
    ("kind", "cell", "value"),
    [
        ("text", " 01 ", '" 01 "'),
        ("integer", " +007 ", "7"),
        ("integer", "9" * 5000, "9" * 5000),
        ("integer", "", "null"),
        ("integer", "10.0", "10"),
        ("number", "-.10000000000000000001", "-0.10000000000000000001"),
        ("number", "1.50E+3", "1.50E+3"),
        ("boolean", "TRUE", "true"),
        ("json", "[1.0, 2]", "[1.0,2]"),
        *[("integer", cell, None) for cell in ("1.5", "1.000", ".0", "1_0", "٣", "-")],
        *[("number", cell, None) for cell in ("1,5", "NaN", ".", "1 000")],
        ("boolean", "maybe", None),
        ("json", "[1,", None),
    ],
    ids=lambda given: str(given)[:12],
)
def test_types(kind, cell, value):
    found = read(f"a;b\nx;{cell}", "in.csv", types={"b": kind})[2]
    if value is None:
        assert found.startswith("b should be")
    else:
        assert found.decode() == f'{{"a":"x","b":{value}}}'


def test_a_decimal_comma():
    found = read("a;b\n1,50;\n1.234;", "in.csv", types={"a": "number"}, decimal=",")
    assert found[2] == b'{"a":1.50,"b":""}'
    assert "decimal: ','" in found[3]


@given(
    st.lists(st.lists(st.text('x,;"\n\ré ', max_size=6), min_size=2, max_size=2), max_size=12),
    st.sampled_from(",;\t"),
    st.integers(4, 40),
    st.data(),
)
def test_any_table_comes_back_from_any_row_and_any_unfinished_start(rows, delimiter, chunk, data):
    rows = [[str(n), *row] for n, row in enumerate(rows)]
    csv.writer(text := StringIO(), delimiter=delimiter).writerows([["n", "a", "b"], *rows])
    whole = text.getvalue().encode()
    with patch.object(feed, "CHUNK", chunk), patch.object(delimited, "_HEAD_LINES", 1):
        found = read(whole, "in.csv")
        assert [list(json.loads(value).values()) for value in found.values()] == rows
        first = data.draw(st.sampled_from([1, *found]))
        assert read(whole, "in.csv", first) == {n: v for n, v in found.items() if n >= first}
        start = read(whole[: data.draw(st.integers(0, len(whole)))], "in.csv", is_open=True)
        assert list(start.items()) == list(found.items())[: len(start)]
