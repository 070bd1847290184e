"""Brings an index into line with records, each of which may be any number of documents.

Nothing in the index says how many documents a record has. Instead they share a shard, are written
first to last and deleted last to first, so that what exists is always a run from the first on.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from headrace.connectors.destination import Delivery, Index, Limits
from headrace.connectors.opensearch import ids
from headrace.connectors.opensearch.client import Client
from headrace.connectors.opensearch.documents import CREATED, Action, Documents, Place
from headrace.core import fields
from headrace.core.errors import InvalidRecord
from headrace.core.identity import Dedup


class IndexWriter(Index):
    create_index: Callable[[], None] | None = None
    """Called before the first write, which would else create the index with no mappings."""

    def __init__(
        self, client: Client, index: str, pipeline: str | None, dedup: Dedup | None, most_bytes: int
    ) -> None:
        is_keyed = bool(dedup and dedup.key)
        self.limits = Limits(f"the index {index}", takes_tombstones=is_keyed)
        self.batch_bytes = most_bytes
        self._client, self._pipeline = client, pipeline
        # With room for the actions' lines, so that a full batch is still one request.
        self._documents = Documents(client, index, most_bytes + most_bytes // 4)
        # A tombstone has no document to take its scope from. Routing by key lets it find them all.
        self._routes_by_key = is_keyed and not all(
            map(fields.in_envelope, dedup.scope if dedup else ())
        )
        self._undo: dict[bytes, list[Action]] = {}
        """For records of several documents, what was there before the first attempt."""
        self._has_written_several = False
        # Further documents have a routing, and only this writer can add any for its own keys.
        self._found_further = cache(self._documents.may_have_routed)

    def upsert(self, deliveries: Sequence[Delivery]) -> Mapping[int, Exception]:
        if create_index := self.create_index:
            create_index()
            self.create_index = None
        sources = [[out[0] for out in each.outputs if out[0] is not None] for each in deliveries]
        self._look_before([(d, len(s)) for d, s in zip(deliveries, sources, strict=True) if s[1:]])
        actions = [
            (self._place(delivery, number), source)
            for delivery, own in zip(deliveries, sources, strict=True)
            for number, source in enumerate(own)
        ]
        results = self._documents.write(actions, self._pipeline)

        failures: dict[int, Exception] = {}
        replacing: list[tuple[Delivery, int]] = []
        end = 0
        for index, delivery in enumerate(deliveries):
            start, end = end, end + len(sources[index])
            own = results[start:end]
            if own == [CREATED]:
                continue  # With no first document before, there were no further ones.
            if fault := self._fault(delivery, sources[index], own):
                failures[index] = fault
            elif delivery.key is not None:
                replacing.append((delivery, len(own)))
        self._remove_stale(replacing)
        if self._undo:
            for index, delivery in enumerate(deliveries):
                if not isinstance(failures.get(index), ConnectionError):
                    self._undo.pop(delivery.id, None)
        return failures

    def close(self) -> None:
        self._client.close()

    def _place(self, delivery: Delivery, number: int) -> Place:
        routing = None
        if self._routes_by_key and delivery.key is not None:
            routing = ids.first(delivery.key)
        if number == 0:
            return Place(ids.first(delivery.id), routing)
        # A document without a routing is routed by its id.
        return Place(ids.further(delivery.id, number), routing or ids.first(delivery.id))

    def _look_before(self, several: list[tuple[Delivery, int]]) -> None:
        if several:
            self._has_written_several = True
        places = {
            delivery.id: [self._place(delivery, number) for number in range(count)]
            for delivery, count in several
            if len(self._undo.get(delivery.id, ())) != count
        }
        found = iter(self._documents.read([p for own in places.values() for p in own], True))
        for record, own in places.items():
            self._undo[record] = [(place, next(found)) for place in own]

    def _fault(
        self, delivery: Delivery, sources: list[bytes], results: list[int | Exception]
    ) -> Exception | None:
        faults = [result for result in results if isinstance(result, Exception)]
        if passing := [fault for fault in faults if not isinstance(fault, InvalidRecord)]:
            return passing[0]
        if not faults or len(results) == 1:
            return faults[0] if faults else None
        written = {n: sources[n] for n, result in enumerate(results) if isinstance(result, int)}
        which = f"document {results.index(faults[0]) + 1} of {len(results)}"
        return InvalidRecord(f"{which}: {faults[0]}. {self._take_back(delivery, written)}")

    def _take_back(self, delivery: Delivery, written: dict[int, bytes]) -> str:
        """For a record that is refused in part. Says what the index is left with."""
        undo = self._undo[delivery.id]
        before = [source for _, source in undo]
        if b"" in before:
            why = "The index has no _source to restore from"
        elif None in before and any(before[before.index(None) :]):
            why = "A crash had left a part of it"
        # What is put back has been through the pipeline once.
        elif not self._apply(undo[::-1], pipeline="_none"):
            why = "The index refused the earlier documents too"
        elif written and all(before[number] == source for number, source in written.items()):
            return "Its other documents stay, as an earlier version or a crash had left them."
        else:
            return "The index keeps what it had for this record."
        self._delete_from([(delivery, 0)], at_least=len(undo))
        return f"{why}, so this record was removed from the index."

    def _remove_stale(self, replacing: list[tuple[Delivery, int]]) -> None:
        """Each record has this many documents from now on."""
        if self._routes_by_key:
            if keys := [ids.first(each.key or b"") for each, count in replacing if not count]:
                self._documents.delete_routed(keys)
            replacing = [(delivery, count) for delivery, count in replacing if count]
        self._delete_from(replacing)

    def _delete_from(self, starts: list[tuple[Delivery, int]], at_least: int = 1) -> None:
        """Delete each record's documents from this number on. So many need no looking for."""
        ends = [max(start, at_least) for _, start in starts]
        must_look = bool(starts) and (self._has_written_several or self._found_further())
        unsure, reach = list(range(len(starts))) if must_look else [], 1
        while unsure:
            # Only the last of each stretch is looked for: deleting what is not there does no harm.
            places = [self._place(starts[i][0], ends[i] + reach - 1) for i in unsure]
            found = self._documents.read(places)
            for i in unsure:
                ends[i] += reach - 1
            unsure = [i for i, source in zip(unsure, found, strict=True) if source is not None]
            for i in unsure:
                ends[i] += 1
            reach *= 2
        self._apply(
            [
                (self._place(delivery, number), None)
                for (delivery, start), end in zip(starts, ends, strict=True)
                for number in reversed(range(start, end))
            ]
        )

    def _apply(self, actions: list[Action], pipeline: str | None = None) -> bool:
        """False if a document was refused. Raises any other failure."""
        faults = [r for r in self._documents.write(actions, pipeline) if isinstance(r, Exception)]
        for fault in faults:
            if not isinstance(fault, InvalidRecord):
                raise fault
        return not faults
