"""What makes two documents the same. Fingerprints are stored, so none of this may change."""

import os
from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256
from typing import Annotated, Any, Literal, Self

from msgspec import Struct
from msgspec.structs import replace
from pydantic import BeforeValidator, Field, model_validator

from headrace.core import codec, fields
from headrace.core.batch import Batch
from headrace.core.document import Document
from headrace.core.fields import MISSING, FieldName
from headrace.core.settings import Seconds, Settings, as_list, problem

SIZE = 16
SHARDS = 64

FieldNames = Annotated[list[FieldName], BeforeValidator(as_list)]


class Near(Settings):
    """Finds documents whose text is almost that of a delivered one."""

    field: FieldName
    """The text to compare."""
    threshold: Annotated[float, Field(ge=0.5, le=1)] = 0.8
    """The Jaccard similarity of word 3-grams from which two texts are near."""
    action: Literal["tag", "drop"] = "tag"
    """A tag is the field `near_duplicate_of`, which holds the earlier document's fingerprint."""


class Dedup(Settings):
    """What makes a document a copy of a delivered one."""

    fields: Annotated[FieldNames, Field(min_length=1)] | None = None
    """What to compare; the whole document if not given."""
    ignore: FieldNames = []
    """Left out of the comparison, such as the time of ingestion."""
    scope: FieldNames = []
    """Copies count only where these agree too."""
    key: FieldName | None = None
    """Compare only with the last document delivered under this key."""
    ttl: Annotated[Seconds, Field(gt=0)] | None = None
    """How long a delivery counts, by the records' own time. For ever if not given."""
    near: Near | None = None
    """Also look for near-duplicates."""

    @model_validator(mode="after")
    def _check_ignored(self) -> Self:
        for index, name in enumerate(self.ignore):
            if fields.in_envelope(name):
                raise problem(f"{name} is not part of the document. Remove it.", "ignore", index)
            if name in (self.fields or ()):
                raise problem(f"{name} is in `fields` too. Keep one.", "ignore", index)
        return self

    def pinned(self) -> dict[str, Any]:
        """What stored fingerprints depend on. The length of `ttl` is free to change."""
        return {
            "fields": self.fields and sorted(set(self.fields)),
            "ignore": sorted(set(self.ignore)),
            "scope": sorted(set(self.scope)),
            "key": self.key,
            "ttl": self.ttl is not None,
        }


class Marks(Struct):
    """The fingerprints of a batch, as columns."""

    identities: list[bytes | None]
    """What to look up: the content's fingerprint, or in key mode the key's. None for neither."""
    contents: list[bytes] | None = None
    """In key mode, the content's fingerprint."""
    owners: list[bytes | None] | None = None
    """Where the scope lies inside the document, the identity of a tombstone for the same key."""
    no_content: list[int] = []
    """The records with nothing to compare."""
    signatures: list[bytes] | None = None
    """With `near`. That of a text with too few words is empty."""

    @classmethod
    def joined(cls, parts: Iterable["Marks"]) -> "Marks":
        whole = cls([])
        for part in parts:
            whole.no_content += [len(whole.identities) + index for index in part.no_content]
            whole.identities += part.identities
            whole.contents = part.contents and (whole.contents or []) + part.contents
            whole.owners = part.owners and (whole.owners or []) + part.owners
            whole.signatures = part.signatures and (whole.signatures or []) + part.signatures
        return whole


def shard_of(identity: bytes) -> int:
    """The top bits of the first word, so that a shard is one stretch of a sorted index."""
    return identity[7] >> 2


def fingerprints(values: Iterable[object]) -> list[bytes]:
    return [sha256(text).digest()[:SIZE] for text in map(codec.canonical, values)]


class Identifier:
    def __init__(self, dedup: Dedup) -> None:
        pinned = dedup.pinned()
        self._fields = [_reader(name) for name in pinned["fields"] or ()]
        self._ignore = pinned["ignore"]
        self._scope = [_reader(name) for name in pinned["scope"]]
        self._scope_is_in_data = not all(map(fields.in_envelope, dedup.scope))
        self._key = dedup.key and fields.getter(dedup.key)

    def mark(self, docs: Sequence[Document], tombstones: Sequence[int] = ()) -> Marks:
        """`tombstones` are indexes into `docs`, whose data is not looked at."""
        contents, blank = self._contents(docs)
        if self._key:
            keys = list(map(self._key, docs))
            for index in tombstones:
                keys[index] = docs[index].key
            return self._mark_by_key(docs, keys, contents, blank, tombstones)
        if self._scope:
            contents = zip(_rows(self._scope, docs), contents, strict=True)
        identities: list[bytes | None] = [*fingerprints(contents)]
        for index in (*blank, *tombstones):
            identities[index] = None
        return Marks(identities, no_content=blank)

    def name(self, doc: Document, is_tombstone: bool) -> tuple[bytes, bytes]:
        """In key mode, a record's id in an index, and the name by which a tombstone deletes it."""
        assert self._key
        key = (doc.key if is_tombstone else key_bytes(self._key(doc))) or b""
        if not self._scope or (is_tombstone and self._scope_is_in_data):
            return key, key
        scope = [read(doc) for read in self._scope]
        shown = [v.decode(errors="backslashreplace") if isinstance(v, bytes) else v for v in scope]
        scoped = codec.canonical(shown) + key
        return scoped, key if self._scope_is_in_data else scoped

    def scopes(self, docs: Sequence[Document]) -> list[bytes]:
        return fingerprints(_rows(self._scope, docs))

    def _contents(self, docs: Sequence[Document]) -> tuple[Iterable[object], list[int]]:
        for path in self._ignore:
            docs = [replace(doc, data=fields.without(doc.data, path)) for doc in docs]
        if not self._fields:
            return [doc.data for doc in docs], []
        rows = list(_rows(self._fields, docs))
        blank = [
            index
            for index, row in enumerate(rows)
            if not (type(first := row[-1]) is str and first and not first.isspace())
            and all(map(is_blank, row))
        ]
        return rows, blank

    def _mark_by_key(
        self,
        docs: Sequence[Document],
        given_keys: list[Any],
        contents: Iterable[object],
        blank: list[int],
        tombstones: Sequence[int],
    ) -> Marks:
        keys = list(map(key_bytes, given_keys))
        marks = Marks([], fingerprints(contents))
        assert marks.contents is not None
        for index in (*blank, *tombstones):
            marks.contents[index] = os.urandom(SIZE)  # Equal to nothing, before or after.

        bare = fingerprints(zip(keys))
        marks.identities = [*bare]
        if self._scope:
            # All of a key's scopes share a shard, which keeps the key's records in order.
            scoped = fingerprints(zip(keys, _rows(self._scope, docs), strict=True))
            marks.identities = [s[:7] + b[7:8] + s[8:] for s, b in zip(scoped, bare, strict=True)]
        if self._scope_is_in_data:
            # A tombstone has no data to take a scope from, so it clears its key in every scope.
            marks.owners = [*bare]
            for index in tombstones:
                marks.identities[index], marks.owners[index] = bare[index], None

        keyless = [index for index, key in enumerate(keys) if key is None]
        for index in keyless:
            marks.identities[index] = None
        marks.no_content = sorted({*blank, *keyless})
        return marks


def _rows(
    readers: Sequence[Callable[[Document], Any]], docs: Sequence[Document]
) -> Iterable[tuple[Any, ...]]:
    return zip(*(map(read, docs) for read in readers), strict=True)


def _reader(name: str) -> Callable[[Document], Any]:
    get = fields.getter(name)
    if not fields.in_envelope(name):
        return get
    # Keys and headers need not be text, and JSON strings must be.
    return lambda doc: MISSING if (value := get(doc)) is MISSING else key_bytes(value)


def key_bytes(key: object) -> bytes | None:
    """Spelled as a Kafka key would be, so that a tombstone finds the key of a document's field."""
    if isinstance(key, str):
        return key.encode(errors="surrogateescape")
    if key is None or key is MISSING:
        return None
    return key if isinstance(key, bytes) else codec.canonical(key)


def keys_from(batch: Batch, field: str) -> list[bytes | None]:
    """Kafka keys for records that have none, from a field of each."""
    decoded = codec.decode_all(batch.values, codec.MAX_RECORD_BYTES)
    return [key_bytes(fields.lookup(data, field)) if data else None for data in decoded]


def is_blank(value: object) -> bool:
    if isinstance(value, str | bytes):
        return not value.strip()
    return value is None or value is MISSING or (isinstance(value, list | dict) and not value)
