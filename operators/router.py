"""Turns outcomes into what destinations are given at the next commit."""

import time
from collections.abc import Sequence
from math import ceil, inf
from sys import maxsize
from typing import NamedTuple

from headrace.connectors.destination import DeadLetter, Index, Limits, Writer
from headrace.core import codec
from headrace.core.batch import Batch, Output
from headrace.core.document import Document, Header
from headrace.core.errors import InvalidRecord, Stage
from headrace.core.failure import Failure
from headrace.operators.duplicates import describe_copy
from headrace.operators.matcher import Match
from headrace.operators.work import Work

# Beyond this, a timestamp is not milliseconds of any date.
_LATEST_MS = 2**62
# Roughly what Python needs around an output and its fingerprint.
_HELD_FOR_EACH = 400


class Undeliverable(InvalidRecord):
    def __init__(self, message: str, stage: Stage = "deliver") -> None:
        super().__init__(message)
        self.stage = stage


class Prepared(NamedTuple):
    for_each: list[list[Output]]
    for_index: list[Output]


class Router:
    def __init__(
        self,
        job: str,
        destinations: Sequence[Writer],
        dead_letters: Writer,
        encodes: bool,
        duplicates: Writer | None = None,
    ) -> None:
        """Without `encodes`, a document that has no tag goes on as the bytes that it came as."""
        self._job = job
        self._destinations = destinations
        self._dead_letters = dead_letters
        self.duplicates = duplicates
        self._copies: list[Output] = []
        self._encodes = encodes
        self._limits = [writer.limits for writer in destinations]
        self._as_they_are = [writer.limits for writer in destinations if not writer.convert]
        self._max_bytes = int(min([maxsize, *(each.message_bytes for each in self._as_they_are)]))
        self._needs_key = next((limits.name for limits in self._limits if limits.needs_key), None)
        """The name of a compacted destination, if there is one."""
        self.takes_tombstones = any(limits.takes_tombstones for limits in self._limits)
        self._are_alike = not any(w.convert or isinstance(w, Index) for w in destinations)
        self._index = next((w for w in destinations if isinstance(w, Index)), None)
        self._outputs: list[Output] = []
        self._converted: list[list[Output]] = [[] for _ in destinations]
        self._letters: list[Output] = []
        self.held_bytes = 0
        self._read_clock()

    def deliver(
        self, work: Work, index: int, docs: list[Document], outputs: list[Output] | None = None
    ) -> None:
        """All of a record's documents, or none: raises Undeliverable."""
        if outputs is None:
            if not self._are_alike:
                self.accept(self.prepare(work, index, docs))
                return
            outputs = self._outputs
        batch = work.batch
        value, before = batch.values[index], len(outputs)
        for doc in docs:
            try:
                if self._needs_key and len(docs) > 1 and doc is docs[-1]:
                    self._require_own_keys(docs)
                if value is not None and (self._encodes or index in work.matches):
                    if type(doc.data) is not dict:
                        _require_object(doc.data)
                    value = codec.encode(doc.data)
                key, headers, timestamp = doc.key, doc.headers or None, doc.timestamp
                size = len(value) if value else 0
                if type(key) is bytes:
                    size += len(key)
                elif key is not None or self._needs_key:
                    key = self._checked_key(key)
                    size += len(key)
                if headers:
                    if headers != batch.headers[index]:
                        headers = _checked_headers(headers)
                    size += _size_of(headers)
                if size > self._max_bytes or (
                    timestamp is not None
                    and not (type(timestamp) is int and self._earliest < timestamp < self._latest)
                ):
                    self._check_limits(size, timestamp)
            except Undeliverable:
                del outputs[before:]
                raise
            except Exception as error:
                del outputs[before:]
                message = f"the steps left what cannot be written: {type(error).__name__}: {error}"
                raise Undeliverable(message, "encode") from None
            outputs.append((value, key, headers, timestamp, batch.split, batch.offsets[index]))
            self.held_bytes += size + _HELD_FOR_EACH

    def prepare(self, work: Work, index: int, docs: list[Document]) -> Prepared:
        """The first half of `deliver`, after which nothing but an index can refuse the record."""
        outputs: list[Output] = []
        self.deliver(work, index, docs, outputs)
        for_each, for_index = [], outputs
        for writer in self._destinations:
            try:
                own = list(map(writer.convert, outputs)) if writer.convert else outputs
            except InvalidRecord as error:
                raise Undeliverable(str(error)) from None
            if writer.convert and writer.limits.message_bytes < inf:
                for value, key, headers, *_ in own:
                    size = len(value or b"") + len(key or b"") + _size_of(headers or ())
                    _check_size(size, writer.limits)
            if writer is self._index:
                for_index, own = own, []
            for_each.append(own)
        return Prepared(for_each, for_index)

    def accept(self, prepared: Prepared) -> None:
        for outputs, more in zip(self._converted, prepared.for_each, strict=True):
            outputs += more

    def dead_letter(self, batch: Batch, index: int, failure: Failure) -> None:
        letter = DeadLetter(
            self._job,
            failure.error,
            batch.origin(index, failure.attempt),
            (batch.originals or batch.values)[index],
            batch.keys[index],
            batch.headers[index] or [],
            batch.timestamps[index],
        )
        value, key, headers, timestamp, _, _ = self._dead_letters.render(letter)
        self._letters.append((value, key, headers, timestamp, batch.split, batch.offsets[index]))
        self.held_bytes += len(letter.value or b"") + len(letter.error.stack) + _HELD_FOR_EACH

    def duplicate(self, work: Work, index: int, near: Match | None = None) -> None:
        if self.duplicates:
            copy = describe_copy(work, index, near, self.duplicates.limits.message_bytes)
            self._copies.append(copy)
            self.held_bytes += len(copy[0] or b"") + _HELD_FOR_EACH

    def take(self) -> list[tuple[Writer, list[Output]]]:
        """What each writer is owed since the last time."""
        pairs = zip(self._destinations, self._converted, strict=True)
        owed = [(writer, converted or self._outputs) for writer, converted in pairs]
        self._converted = [[] for _ in self._destinations]
        owed.append((self._dead_letters, self._letters))
        if self.duplicates:
            owed.append((self.duplicates, self._copies))
        self._outputs, self._letters, self._copies, self.held_bytes = [], [], [], 0
        self._read_clock()
        return [(writer, outputs) for writer, outputs in owed if outputs or writer.needs_commit]

    def _read_clock(self) -> None:
        now = time.time() * 1000
        # Whole numbers, which are quicker to compare with those of records.
        self._earliest = ceil(max(now - min(each.max_age_ms for each in self._limits), 0))
        self._latest = int(min(now + min(each.max_ahead_ms for each in self._limits), _LATEST_MS))

    def _checked_key(self, key: object) -> bytes:
        if key is None:
            raise Undeliverable(f"the record has no key, and {self._needs_key} is compacted")
        return _as_bytes(key, "doc.key")

    def _require_own_keys(self, docs: list[Document]) -> None:
        keys = [_as_bytes(doc.key, "") for doc in docs if isinstance(doc.key, str | bytes)]
        if len(set(keys)) < len(keys):
            raise Undeliverable(
                f"the record's documents share a key, and {self._needs_key} is compacted, so only "
                "the last would stay. Give each its own `doc.key` in a step."
            )

    def _check_limits(self, size: int, timestamp: object) -> None:
        if timestamp is not None and not (type(timestamp) is int and 0 <= timestamp < _LATEST_MS):
            raise TypeError("doc.timestamp should be whole milliseconds since 1970, or None")
        ahead = timestamp - time.time() * 1000 if timestamp else 0
        for limits in self._as_they_are:
            _check_size(size, limits)
        for limits in self._limits:
            if not -limits.max_age_ms <= ahead <= limits.max_ahead_ms:
                side = "after" if ahead > 0 else "before"
                raise Undeliverable(
                    f"the timestamp {timestamp} is further from now than {limits.name} allows "
                    f"(message.timestamp.{side}.max.ms)"
                )


def _size_of(headers: Sequence[Header]) -> int:
    return sum([len(name) + len(text or b"") for name, text in headers])


def _check_size(size: int, limits: Limits) -> None:
    if size > limits.message_bytes:
        most = f"{limits.name} takes {limits.message_bytes:,} (max.message.bytes)"
        raise Undeliverable(f"the message has {size:,} bytes, and {most}")


def _require_object(data: object) -> None:
    if not isinstance(data, dict):
        raise TypeError(f"doc.data should be a dict, not a {type(data).__name__}")


def _checked_headers(headers: object) -> list[Header]:
    pairs = headers.items() if isinstance(headers, dict) else headers
    return [
        (
            _as_bytes(name, "a header's name").decode(),
            None if v is None else _as_bytes(v, "a header"),
        )
        for name, v in pairs  # type: ignore[attr-defined]
    ]


def _as_bytes(value: object, what: str) -> bytes:
    if isinstance(value, str):
        return value.encode()
    if not isinstance(value, bytes | bytearray):
        raise TypeError(f"{what} should be bytes or text, not a {type(value).__name__}")
    return bytes(value)
