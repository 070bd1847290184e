"""The ledger of a job that does not touch Kafka."""

import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from math import inf
from pathlib import Path

from headrace.core.errors import StateError
from headrace.state.ledger import Commit, Fenced, Ledger

_SCHEMA = """
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS packs (
    place INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, value BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS writers (name TEXT PRIMARY KEY, epoch INTEGER NOT NULL);
COMMIT;
"""
_FENCE = "INSERT INTO writers VALUES (?, 1) ON CONFLICT (name) DO UPDATE SET epoch = epoch + 1"
_EPOCH = "SELECT epoch FROM writers WHERE name = ?"


class SqliteLedger(Ledger):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.RLock()
        self._writer = ""
        self._epoch = None

    def __str__(self) -> str:
        return str(self._path)

    def exists(self) -> bool:
        if not self._path.exists():
            return False
        with self._database() as db:
            return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = 'entries'").fetchall())

    def set_aside_if_damaged(self) -> list[str]:
        if not self._path.exists():
            return []
        try:
            with closing(sqlite3.connect(self._path, 60)) as db:
                if db.execute("PRAGMA quick_check(1)").fetchone() == ("ok",):
                    return []
        except sqlite3.Error as error:
            if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                return []  # Such as a lack of permission, which the next use reports.
        self.close()
        aside = f"{self._path}.damaged-{time.strftime('%Y%m%dT%H%M%S')}"
        for suffix in ("-wal", "-shm", ""):
            if (file := Path(f"{self._path}{suffix}")).exists():
                file.rename(aside + suffix)
        return [f"{self._path} was damaged, and is now {Path(aside).name}"]

    def create(self) -> None:
        with self._database() as db:
            db.executescript(_SCHEMA)

    def claim(self, writer: str, message_bytes: float = inf) -> None:
        with self._database() as db:
            db.execute(_FENCE, [writer])
            self._writer, self._epoch = writer, db.execute(_EPOCH, [writer]).fetchone()

    def fence(self, writers: Iterable[str]) -> None:
        with self._database() as db:
            db.executemany(_FENCE, ([writer] for writer in writers))

    def commit(self, commit: Commit) -> None:
        with self._database() as db:
            db.execute("BEGIN IMMEDIATE")
            if db.execute(_EPOCH, [self._writer]).fetchone() != self._epoch:
                raise Fenced
            for table, changes in (("entries", commit.entries), ("packs", commit.packs)):
                db.executemany(
                    f"INSERT OR REPLACE INTO {table} (key, value) VALUES (?, ?)",
                    ((key, value) for key, value in changes.items() if value is not None),
                )
                db.executemany(
                    f"DELETE FROM {table} WHERE key = ?",
                    ([key] for key, value in changes.items() if value is None),
                )

    def entries(self, wait: bool = True) -> dict[str, bytes]:
        with self._database() as db:
            return dict(db.execute("SELECT key, value FROM entries"))

    def poll(self, key: str) -> bytes | None:
        with self._database() as db:
            found = db.execute("SELECT value FROM entries WHERE key = ?", [key]).fetchone()
            return bytes(found[0]) if found else None

    def packs(self, cursor: int, wait: bool = True) -> Iterator[tuple[str, bytes]]:
        query = "SELECT place, key, value FROM packs WHERE place >= ? ORDER BY place LIMIT 64"
        while True:
            with self._database() as db:
                page = db.execute(query, [cursor]).fetchall()
            if not page:
                return
            yield from ((key, value) for _, key, value in page)
            cursor = page[-1][0] + 1

    def cursor(self) -> int:
        with self._database() as db:
            last = db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'packs'").fetchone()
            return int(last[0]) + 1 if last else 0

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        """The connection. An open transaction is committed on leaving, or rolled back."""
        try:
            with self._lock:
                if self._connection is None:
                    self._connection = sqlite3.connect(self._path, 60, check_same_thread=False)
                    self._connection.execute("PRAGMA synchronous = FULL")
                with self._connection as db:
                    yield db
        except sqlite3.Error as error:
            raise StateError(f"the ledger {self._path} cannot be used: {error}") from error
