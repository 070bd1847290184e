"""Parquet. Rows are numbered from 1."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import accumulate, pairwise
from math import isfinite
from typing import IO, Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from headrace.connectors.file.reading import formats, objects
from headrace.connectors.file.reading.feed import CHUNK, Damaged, Feed, Rows
from headrace.core import codec

_MOST_ROWS = 1000
_NOT_FINITE = {"inf": "Infinity", "-inf": "-Infinity", "nan": "NaN"}


def read(feed: Feed) -> Iterator[Rows]:
    try:
        with ExitStack() as stack:
            stream = feed.stream
            if formats.layout(feed.name, None).compression:  # The footer comes first.
                stream = stack.enter_context(tempfile.TemporaryFile())
                stream.writelines(iter(lambda: feed.read(CHUNK), b""))
            yield from _rows(stream, feed.first)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise Damaged(str(error).strip()) from error


def _rows(stream: IO[bytes], first: int) -> Iterator[Rows]:
    # Without the buffer settings, a whole row group is read at once.
    file, end = pq.ParquetFile(stream, buffer_size=CHUNK, pre_buffer=False), 1
    names, total = file.schema_arrow.names, file.metadata.num_rows
    if len(set(names)) < len(names):
        raise Damaged("two of its columns have the same name")
    is_plain = all(map(_is_plain, file.schema_arrow.types))
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        if end + group.num_rows <= first or not group.num_rows:
            end += group.num_rows
            continue
        size = min(CHUNK * group.num_rows // (group.total_byte_size + 1) + 1, _MOST_ROWS)
        for batch in file.iter_batches(size, [index], use_threads=False):
            start = max(end, first)
            batch, end = batch.slice(start - end), end + len(batch)
            rows = Rows(end, list(range(start, end)), share=(end - 1) / total)
            rows.values = list(map(codec.encode, made := _objects(names, batch.columns)))
            rows.decoded = msgspec.to_builtins(made) if is_plain else []
            yield rows


def _is_plain(kind: Any) -> bool:
    """Whether `_values` gives just what their JSON would be decoded to."""
    types = pa.types
    if types.is_list(kind) or types.is_large_list(kind) or types.is_dictionary(kind):
        return not types.is_nested(kind.value_type) and _is_plain(kind.value_type)
    tests = types.is_string, types.is_large_string, types.is_integer, types.is_boolean
    return any(test(kind) for test in (*tests, types.is_temporal))


def _objects(names: list[str], columns: list[Any]) -> list[Any]:
    return list(map(objects.maker(*names), *map(_values, columns)))


def _values(array: Any) -> list[Any]:
    """As `codec.encode` is to get them. It writes decimals as numbers and bytes as base64."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return _values(array.dictionary_decode())
    if isinstance(kind, pa.BaseExtensionType) and kind.extension_name != "arrow.uuid":
        return _values(array.storage)
    if pa.types.is_nested(kind):
        nested = _nested(array)
        if array.null_count:
            present = zip(nested, array.is_valid().to_pylist(), strict=True)
            return [value if is_valid else None for value, is_valid in present]
        return nested
    if pa.types.is_temporal(kind):
        return _times(array)
    values: list[Any] = array.to_pylist()
    if pa.types.is_floating(kind):
        return [v if v is None or isfinite(v) else _NOT_FINITE[str(v)] for v in values]
    if pa.types.is_decimal(kind):
        return [v if v is None else msgspec.Raw(f"{v:f}") for v in values]
    return values


def _nested(array: Any) -> list[Any]:
    kind = array.type
    if pa.types.is_struct(kind):
        return _objects([field.name for field in kind], array.flatten())
    if pa.types.is_map(kind):
        array = array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
        if pa.types.is_string(kind.key_type) or pa.types.is_large_string(kind.key_type):
            pairs = zip(*map(_values, array.flatten().flatten()), strict=True)
            return list(map(dict, _lists(array, list(pairs))))
    return _lists(array, _values(array.flatten()))


def _lists(array: Any, items: list[Any]) -> list[list[Any]]:
    lengths = array.value_lengths().fill_null(0).to_pylist()
    return [items[start:stop] for start, stop in pairwise(accumulate(lengths, initial=0))]


def _times(array: Any) -> list[Any]:
    """ISO 8601, to the column's precision. Python's own types would lose nanoseconds."""
    kind = array.type
    if pa.types.is_duration(kind):
        digits = 3 * ["s", "ms", "us", "ns"].index(kind.unit)
        return [v if v is None else _duration(v, digits) for v in array.cast("int64").to_pylist()]
    if pa.types.is_timestamp(kind):
        texts = array.cast(pa.timestamp(kind.unit)).cast("string").to_pylist()
        return [text and text.replace(" ", "T", 1) + ("Z" if kind.tz else "") for text in texts]
    return list(array.cast("string").to_pylist())


def _duration(count: int, digits: int) -> str:
    seconds, part = divmod(abs(count), 10**digits)
    return f"{'-' * (count < 0)}PT{seconds}{f'.{part:0{digits}}' if digits else ''}S"
