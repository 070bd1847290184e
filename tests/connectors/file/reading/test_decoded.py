from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from headrace.connectors.file.source import FileSource
from headrace.core import codec

PLAIN = {
    "text": ["é", None],
    "big": [2**62, -1],
    "flag": [True, None],
    "day": [date(2024, 2, 29), None],
    "time": [datetime(2024, 2, 29, 1, 2, 3), None],
    "tags": [["a", None], None],
}


def ready_made(path, **settings):
    """The documents that the reader hands over decoded, having checked them."""
    found = []
    for batch in FileSource(path=str(path), **settings).batches():
        if batch.decoded:
            assert repr(batch.decoded) == repr(list(map(codec.decode, batch.values)))
            found += batch.decoded
    return found


@pytest.mark.parametrize(
    "other", [None, [Decimal("1.50"), None], [b"x", None], [0.1, float("nan")], [{"a": 1}, None]]
)
def test_parquet_rows_are_handed_over_only_as_decoding_would_give_them(tmp_path, other):
    pq.write_table(pa.table(PLAIN | ({"other": other} if other else {})), tmp_path / "a.parquet")
    assert len(ready_made(tmp_path / "a.parquet")) == (0 if other else 2)


def test_csv_rows_likewise(tmp_path):
    (path := tmp_path / "a.csv").write_text('n,text\n1,"a\nb"\n2.50,c\n')
    assert ready_made(path) == [{"n": "1", "text": "a\nb"}, {"n": "2.50", "text": "c"}]
    assert not ready_made(path, types={"n": "number"})
    path.write_text("n,text\n1,a\n2\n3,c\n")
    assert not ready_made(path)
