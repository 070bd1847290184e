"""Writes, deletes and looks up the documents of one index, many at a time."""

import re
import time
from codecs import BOM_UTF8
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import msgspec

from headrace.connectors.opensearch import faults
from headrace.connectors.opensearch.client import Client
from headrace.core.errors import DestinationError, InvalidRecord

CREATED = 201

_ONLY_RESULTS = "filter_path=error,items.*.status,items.*.error"
_WITHOUT_SOURCES = "?_source=false&filter_path=error,docs.found,docs.error"
_MOST_ACTIONS = 10_000
_LOOKUPS_AT_ONCE = 1000

_CURRENT_VERSION = re.compile(r"version conflict, current version \[(\d+)\]")

_encode = msgspec.json.Encoder().encode


class Place(msgspec.Struct, omit_defaults=True, gc=False):
    id: str = msgspec.field(name="_id")
    routing: str | None = None


class _Versioned(Place, kw_only=True):
    version: int
    version_type: str


Action = tuple[Place, bytes | None]
"""A document to put there, or None to delete what is there."""


class _Result(msgspec.Struct, gc=False):
    status: int
    error: Any = None


class _Results(msgspec.Struct):
    items: list[dict[str, _Result]]


class _Stored(msgspec.Struct):
    found: bool = False
    source: msgspec.Raw = msgspec.field(default=msgspec.Raw(), name="_source")
    error: dict[str, Any] | None = None


class _Lookup(msgspec.Struct):
    docs: list[_Stored]


class Documents:
    def __init__(self, client: Client, index: str, most_bytes: int) -> None:
        self._client, self._index = client, index
        self._path = f"/{quote(index, safe='')}"
        self._most_bytes = most_bytes
        self._version = 0

    def write(
        self, actions: Sequence[Action], pipeline: str | None = None
    ) -> list[int | Exception]:
        """Each action's status or failure. Those for one shard take effect in their order.

        Raises DestinationError for want of a permission, and ConnectionError.
        """
        path = f"{self._path}/_bulk?{_ONLY_RESULTS}"
        if pipeline:
            path += f"&pipeline={quote(pipeline, safe='')}"
        results: list[int | Exception] = []
        while len(results) < len(actions):
            count, body = self._next_request(actions, len(results))
            try:
                reply = self._client.ask("POST", path, body, _Results)
            except faults.TooLarge as refusal:
                if count == 1:
                    results.append(refusal)
                else:
                    self._most_bytes = min(self._most_bytes, len(body) // 2)
                continue
            if len(reply.items) != count:
                raise ConnectionError(f"the index {self._index} left out some items' results")
            judged = [
                result.status if result.status in (200, CREATED) else self._judge(name, result)
                for item in reply.items
                for name, result in item.items()
            ]
            results += judged
            if len(results) < len(actions) and (
                passing := next((r for r in judged if isinstance(r, ConnectionError)), None)
            ):
                # Going on would let a later action overtake one that has failed.
                results += [passing] * (len(actions) - len(results))
        return results

    def read(self, places: Sequence[Place], sources: bool = False) -> list[bytes | None]:
        """What is at each place now, refreshed or not: None, or its source, which may be empty."""
        path = f"{self._path}/_mget" + ("" if sources else _WITHOUT_SOURCES)
        found: list[_Stored] = []
        for start in range(0, len(places), _LOOKUPS_AT_ONCE):
            part = {"docs": places[start : start + _LOOKUPS_AT_ONCE]}
            try:
                found += self._client.ask("POST", path, part, _Lookup).docs
            except faults.TooLarge as refusal:
                raise ConnectionError(str(refusal)) from None
        if len(found) != len(places):
            raise ConnectionError(f"the index {self._index} left out some documents' results")
        for doc in found:
            if doc.error and doc.error.get("type") != faults.NO_INDEX:
                status = 403 if doc.error.get("type") == "security_exception" else 503
                raise faults.of_request(f"the index {self._index}", status, doc.error)
        return [bytes(doc.source) if doc.found else None for doc in found]

    def delete_routed(self, routings: Sequence[str]) -> None:
        """Delete every document that has one of these routings."""
        # Only a search can find them, and it sees nothing that has not been refreshed.
        try:
            refreshed = self._client.ask("POST", f"{self._path}/_refresh")
        except faults.NoIndex:
            return
        query = {"query": {"terms": {"_routing": routings}}}
        deleted = self._client.ask("POST", f"{self._path}/_delete_by_query", query)
        if refreshed["_shards"]["failed"] or deleted["failures"] or deleted["timed_out"]:
            raise ConnectionError(f"the index {self._index} could not delete on every shard")

    def may_have_routed(self) -> bool:
        """False only if every shard says that none of its documents has a routing of its own."""
        query = {"query": {"exists": {"field": "_routing"}}}
        try:
            refreshed = self._client.ask("POST", f"{self._path}/_refresh")["_shards"]
            path = f"{self._path}/_count?terminate_after=1&preference=_primary"
            counted = self._client.ask("POST", path, query)
            shards = counted["_shards"]
            is_whole = not refreshed["failed"] and shards["successful"] == shards["total"]
            return not is_whole or counted["count"] > 0
        except (faults.NotAllowed, ConnectionError, KeyError):
            return True

    def _next_request(self, actions: Sequence[Action], start: int) -> tuple[int, bytes]:
        """How many of the actions from `start` on fit into one request, and its body."""
        lines: list[bytes] = []
        size, most = 0, self._most_bytes
        # A request that was given up on may yet be carried out. Its versions are then too old.
        version = self._version = max(time.time_ns() // 1000, self._version + 1)
        for where, source in actions[start : start + _MOST_ACTIONS]:
            place = _Versioned(
                where.id, where.routing, version=version, version_type="external_gte"
            )
            if source is None:
                line = b'{"delete":%b}\n' % _encode(place)
            else:
                # In valid JSON, a line break can only be white space.
                source = source.removeprefix(BOM_UTF8).replace(b"\n", b" ")
                line = b'{"index":%b}\n%b\n' % (_encode(place), source)
            if (size := size + len(line)) > most and lines:
                break
            lines.append(line)
        return len(lines), b"".join(lines)

    def _judge(self, action: str, result: _Result) -> int | Exception:
        fault = faults.of_item(self._index, result.status, result.error)
        if result.status == 409 and (met := _CURRENT_VERSION.findall(str(fault))):
            # Another clock was ahead of ours. The next attempt goes past it.
            self._version = max(self._version, int(met[-1]))
        is_gone = not result.error or isinstance(fault, faults.NoIndex)
        if action == "delete" and result.status == 404 and is_gone:
            return result.status
        if isinstance(fault, DestinationError):
            raise fault
        # Nothing in a record can make a delete fail.
        if action == "delete" and isinstance(fault, InvalidRecord):
            return ConnectionError(str(fault))
        return fault
