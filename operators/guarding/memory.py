"""What a guard remembers: the deduplicator, asked about one item at a time."""

from collections.abc import Callable
from pathlib import Path

from headrace.core.identity import SIZE, Dedup
from headrace.operators.deduplicator import BARE, Candidates, Deduplicator, row_width
from headrace.operators.guarding import journal
from headrace.operators.guarding.journal import Journal
from headrace.operators.horizon import Horizon
from headrace.operators.local_state import LocalState
from headrace.operators.matcher import Matcher
from headrace.state import manifest
from headrace.state.signatures import signed_width
from headrace.state.sorted_run import Rows

FORMAT = "1"
"""Of the journal, of receipts, and of the fingerprints of text."""
CACHED = 1 << 18
"""With a checkpoint, about this many fingerprints are kept in memory as well."""

_MOST_UNCOMMITTED = 1 << 16
_SWEEP_EVERY = 256
_NEAR = "near"


class Memory(Deduplicator):
    """Lasts as long as the process. Only a `ttl` bounds it."""

    def __init__(
        self, dedup: Dedup | None, find: Callable[[Rows], Rows] = lambda wanted: wanted[:0]
    ) -> None:
        super().__init__(dedup, find)
        self._horizon = Horizon(dedup.ttl) if dedup and dedup.ttl else None
        self._kept = self._swept_size = 0
        self.matcher = Matcher(dedup, self) if dedup and dedup.near else None

    def has(self, marked: Candidates) -> bool:
        return self.is_copy(marked, 0)

    def keep(self, marked: Candidates) -> None:
        self.remember(marked, 0)
        if self.matcher and marked.signatures:
            self.matcher.remember(marked, 0)
        if self._horizon:
            self._kept += 1
            if not self._kept % _SWEEP_EVERY:
                self._horizon.observe("", marked.times)
                self._sweep(self._horizon.now())

    def commit(self) -> None:
        """Make what has been kept durable."""

    def close(self) -> None:
        self.recent = {}

    def _sweep(self, horizon: int | None) -> None:
        if horizon is not None and len(self.recent) > 2 * self._swept_size:
            self.recent = {key: last for key, last in self.recent.items() if last[1] >= horizon}
            self._swept_size = len(self.recent)
            if self.matcher:
                self.matcher.forget(horizon)


class StoredMemory(Memory):
    """Each row goes to the journal at once, and from there to the ledger with `every` others."""

    def __init__(self, dedup: Dedup | None, folder: Path, every: int, has_content: bool) -> None:
        content = "a function" if has_content else "the item"
        pinned = manifest.pin(dedup, name="a guard", guard=FORMAT, content=content)
        width, way_out = row_width(dedup), f"remove {folder} to start afresh."
        self._folder = folder
        self._capacity = self._room = min(every, _MOST_UNCOMMITTED)
        self._state = state = LocalState(folder, pinned, dedup, way_out)
        super().__init__(dedup, state.find)
        self._signed_width = 0
        try:
            signed = None
            if dedup and dedup.near:
                self._signed_width = signed_width(dedup)
                self.matcher = Matcher(dedup, self, state.signatures)
                signed = journal.left_behind(folder / _NEAR, state.number, self._signed_width)
            if len(rows := journal.left_behind(folder, state.number, width)):
                state.commit(state.number + 1, rows, None, signed)
            self._open_journals()
        except BaseException:
            state.close()
            raise
        self._is_all_cached = not state.number
        self._is_committing = False

    def has(self, marked: Candidates) -> bool:
        identity = marked.identities[0]
        if identity not in self.recent:
            if self._is_all_cached or not (row := identity and self._state.find_one(identity)):
                return False
            content = row[SIZE : 2 * SIZE] if self.by_key else b""
            when = int.from_bytes(row[-8:], "little") if self._horizon else 0
            self.stored = {identity: (content, when)}
        return self.is_bare or self.is_copy(marked, 0)

    def keep(self, marked: Candidates) -> None:
        if not (row := marked.identities[0]):
            return
        if self.is_bare:
            self.recent[row] = BARE
        else:
            self.remember(marked, 0)
            row += marked.contents[0]
            row += marked.times[0].to_bytes(8, "little") if self._horizon else b""
        # First, since an item that is repeated after a kill here cannot match itself.
        if self.matcher and marked.signatures:
            self._signed.append(self.matcher.remember(marked, 0))
        self._journal.append(row)
        self._room -= 1
        if not self._room:
            self.commit()

    def commit(self) -> None:
        # After one that was cut short, the journal is left for the next start.
        if self._is_committing or self._room == self._capacity:
            return
        self._is_committing = True
        state, rows, horizon = self._state, self._journal.rows(), None
        if self._horizon:
            self._horizon.observe("", rows[:, -1].tolist())
            horizon = self._horizon.now()
        try:
            signed = self.matcher.take() if self.matcher else None
            state.commit(state.number + 1, rows, horizon, signed)
        finally:
            self._close_journals()
        self._open_journals()
        self._room, self.stored = self._capacity, {}
        if len(self.recent) > CACHED:
            self.recent, self._is_all_cached = {}, False
        self._is_committing = False

    @property
    def is_broken(self) -> bool:
        return self._is_committing

    def close(self) -> None:
        try:
            self.commit()
        finally:
            super().close()
            self._close_journals()
            self._state.close()

    def _open_journals(self) -> None:
        """Signatures have their own, so that `near` can be added to a checkpoint or removed."""
        place = self._state.number, self._capacity
        self._journal = Journal(self._folder, *place, self.width)
        if self.matcher:
            self._signed = Journal(self._folder / _NEAR, *place, self._signed_width)

    def _close_journals(self) -> None:
        self._journal.close()
        if self.matcher:
            self._signed.close()
