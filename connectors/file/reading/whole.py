"""A file that is one document."""

from collections.abc import Iterator
from typing import cast

from headrace.connectors.file.reading.feed import CHUNK, Damaged, Feed, Rows
from headrace.core import codec, extraction
from headrace.core.errors import InvalidRecord


def read_document(feed: Feed) -> Iterator[Rows]:
    if feed.first > 1:
        return
    chunks, size = [], 0
    try:
        while size <= extraction.MAX_BYTES and (chunk := feed.read(CHUNK)):
            chunks.append(chunk)
            size += len(chunk)
        kind = cast("extraction.Kind", feed.format)
        text, title = extraction.extract(b"".join(chunks), kind, feed.options.encoding)
    except (Damaged, InvalidRecord) as error:
        yield Rows(2, [1], [b"".join(chunks)[: feed.max_bytes]], {1: InvalidRecord(str(error))})
    else:
        document = {"path": feed.name, "title": title, "text": text}
        yield Rows(2, [1], [codec.encode(document)], {}, [document])
