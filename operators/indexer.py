"""Writes records to the one destination that can refuse them, before they count as delivered."""

import random
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from hashlib import sha256
from typing import NamedTuple

from headrace.connectors.destination import Delivery, Index
from headrace.core import pauses
from headrace.core.document import Document
from headrace.core.errors import InvalidRecord
from headrace.core.fields import in_envelope
from headrace.core.identity import SIZE, Dedup, Identifier
from headrace.operators.processor import Processor
from headrace.operators.router import Prepared
from headrace.operators.work import Pending

_FIRST_WAIT, _LONGEST_WAIT = 0.1, 10.0
# A busy server's first few refusals are ordinary back-pressure.
_QUIET_ROUNDS = 3


class Staged(NamedTuple):
    pending: Pending
    docs: list[Document]
    prepared: Prepared


class Indexer:
    """Requests overlap, but their answers are taken in order, which keeps that of the output."""

    def __init__(self, index: Index, dedup: Dedup | None, processor: Processor) -> None:
        self._index, self._processor = index, processor
        self._by_key = Identifier(dedup) if dedup and dedup.key else None
        named_by = [dedup.key, *dedup.scope] if dedup and dedup.key else []
        self._reads_data = not all(map(in_envelope, named_by))
        self._staged: list[Staged] = []
        self._bytes = 0
        self._sent: deque[tuple[list[Staged], Future[dict[int, Exception]]]] = deque()
        self._threads = ThreadPoolExecutor(index.concurrency, "index")
        self._closed = threading.Event()

    @property
    def is_busy(self) -> bool:
        return bool(self._staged or self._sent)

    @property
    def is_full(self) -> bool:
        return len(self._sent) > self._index.concurrency

    def add(self, staged: Staged) -> None:
        self._staged.append(staged)
        self._bytes += sum(len(output[0] or b"") for output in staged.prepared.for_index)
        if len(self._staged) >= self._index.batch_records or self._bytes >= self._index.batch_bytes:
            self._send()

    def answers(self) -> Iterator[tuple[Staged, Exception | None]]:
        """The records that have been written, or refused with this reason."""
        while self._sent and self._sent[0][1].done():
            records, answer = self._sent.popleft()
            refusals = answer.result()
            for number, staged in enumerate(records):
                yield staged, refusals.get(number)

    def flush(self) -> None:
        """Send what there is, unless the server has something to do anyway."""
        if self._staged and not self._sent:
            self._send()

    def close(self) -> None:
        self._closed.set()
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _send(self) -> None:
        staged, self._staged, self._bytes = self._staged, [], 0
        deliveries = {n: d for n, each in enumerate(staged) if (d := self._delivery(each))}
        self._sent.append((staged, self._threads.submit(self._write, deliveries)))

    def _delivery(self, staged: Staged) -> Delivery | None:
        work, index, outputs = staged.pending.work, staged.pending.index, staged.prepared.for_index
        value, identity = work.batch.values[index], work.own.identities[index]
        if identity and self._by_key:
            if value is None:
                doc = staged.docs[0]
            elif self._reads_data and self._processor.runner.changes_data:
                doc = self._processor.restore(work, index)
            else:  # Decoding it again would take a seventh of the worker's time.
                doc = work.batch.document(index, staged.docs[0].data)
            name, key = self._by_key.name(doc, is_tombstone=value is None)
            return Delivery(name, outputs, key)
        if value is None:
            return None  # Without a key there is nothing to delete.
        if identity is None:
            origin = work.batch.origin(index)
            identity = sha256(f"{origin.split}:{origin.offset}:".encode() + value).digest()[:SIZE]
        return Delivery(identity.hex().encode(), outputs, None)

    def _write(self, left: dict[int, Delivery]) -> dict[int, Exception]:
        refusals: dict[int, Exception] = {}
        rounds, name = 0, self._index.limits.name
        while left:
            numbers = list(left)
            try:
                failures = self._index.upsert(list(left.values()))
            except (ConnectionError, TimeoutError) as error:
                failures = dict.fromkeys(range(len(left)), error)
            faults = {numbers[place]: fault for place, fault in failures.items()}
            refusals |= {n: f for n, f in faults.items() if isinstance(f, InvalidRecord)}
            left = {n: left[n] for n in numbers if n in faults and n not in refusals}
            if left:
                if rounds >= _QUIET_ROUNDS:
                    fault = faults[next(iter(left))]
                    pauses.begin(name, str(fault) or type(fault).__name__)
                wait = min(_FIRST_WAIT * 2 ** min(rounds, 20), _LONGEST_WAIT)
                if self._closed.wait(wait * random.uniform(1, 1.25)):
                    raise InterruptedError
                rounds += 1
        if rounds > _QUIET_ROUNDS:
            pauses.end(name)
        return refusals
