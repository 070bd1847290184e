"""Follows one job, on a thread of its own. Requests only read what it has last seen."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

import headrace.dataflows as dataflows
from headrace.console import control, verdict
from headrace.console.background import Cached
from headrace.console.history import History, Reading
from headrace.console.letters import Overview, survey
from headrace.console.outline import outline_of
from headrace.console.picture import Picture, is_planned, lag_of
from headrace.console.snapshot import Snapshot
from headrace.core.errors import ConfigError, StateError
from headrace.dataflows import Job, Status, datasets

log = logging.getLogger(__name__)

TICK_SECONDS = 1.0
_RATE_SECONDS = 5
# How often the ledger is read while somebody looks, and otherwise.
_WATCHED_SECONDS, _UNWATCHED_SECONDS = 2, 30
_UNCHANGED_LETTERS_SECONDS = 60
_RELOAD_SECONDS = 5
_ELSEWHERE_SECONDS = 15

# Loading a job changes the import path.
_loading = threading.Lock()

Ask = Callable[[control.Order], Snapshot | None]


class Watch:
    def __init__(self, id: str, file: Path, run: tuple[Job, Ask] | None = None) -> None:
        """With `run`, the job is the one that runs in this process."""
        self.file = file.absolute()
        self.history = History()
        self.letters: Cached[Overview] = Cached(self._survey)
        self.dataset = Cached(lambda: datasets.status(self.job))
        self._surveyed: object = None
        self._run = run
        self._job = run and run[0]
        self._picture = Picture(id, self._job.name if self._job else str(file), verdict.CHECKING)
        self._file = Cached(self._load)
        self._loaded_from: int | None = None
        self._ledger: Cached[Status] = Cached(lambda: dataflows.status(self.job))
        self._looked_at = time.monotonic()
        self._read_at = 0.0
        self._ticking = threading.Lock()
        self._closed = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._follow, name="watch", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    @property
    def job(self) -> Job:
        if self._job is None:
            raise ConfigError(f"{self.file} has not been loaded")
        return self._job

    def look(self) -> Picture:
        self._looked_at = time.monotonic()
        return self._picture

    @property
    def letters_max_age(self) -> float:
        """They are read again soon if the job's counts say that they have changed."""
        is_same = self._surveyed and self._surveyed == self._letter_counts
        return _UNCHANGED_LETTERS_SECONDS if is_same else _WATCHED_SECONDS

    def order(self, order: control.Order) -> None:
        """Blocks."""
        control.require(self._ask(order), self.job)
        self.tick()

    def tick(self) -> None:
        with self._ticking:
            self._picture = self._see() or self._picture

    def _follow(self) -> None:
        while not self._closed.is_set():
            try:
                self.tick()
            except Exception as error:
                log.debug("The console cannot follow %s", self.file, exc_info=True)
                found = verdict.of_fault("Unknown", "The console cannot follow it.", repr(error))
                self._picture = self._blank(found)
            is_first = self._picture.verdict is verdict.CHECKING
            self._closed.wait(0.1 if is_first else TICK_SECONDS)

    def _ask(self, order: control.Order) -> Snapshot | None:
        return self._run[1](order) if self._run else control.ask(self.job.state_folder, order)

    @property
    def _letter_counts(self) -> object:
        totals = self._picture.totals
        return totals and (totals.dead_lettered, totals.redriven)

    def _survey(self) -> Overview:
        counts, self._surveyed = self._letter_counts, None
        found = survey(self.job)
        self._surveyed = counts
        return found

    def _load(self) -> None:
        changed_at = self.file.stat().st_mtime_ns if self.file.exists() else None
        if self._job and changed_at == self._loaded_from:
            return
        # Not for ever: one job's module that hangs must not hide the other jobs.
        is_locked = _loading.acquire(timeout=10)
        try:
            self._job, self._loaded_from = Job.from_yaml(self.file), changed_at
        finally:
            if is_locked:
                _loading.release()

    def _see(self) -> Picture | None:
        """None if there is nothing newer."""
        loaded = None if self._run else self._file.get(_RELOAD_SECONDS)
        try:
            live = self._job and self._ask("look")
        except StateError as error:
            return self._blank(verdict.of_fault("Not answering", "It may be frozen.", error))
        if live and self._is_telling(live):
            return self._of_run(live)
        if loaded and loaded.problem:  # A run goes on whatever becomes of its file.
            found = verdict.of_fault("Bad job file", "It cannot be loaded.", loaded.problem)
            return Picture(self._picture.id, self._picture.name, found)
        return self._of_ledger() if self._job else None

    def _is_telling(self, live: Snapshot) -> bool:
        """The ledger knows more than a host that follows, or a dataset's run that validates."""
        if live.is_following:
            return not live.health.is_healthy
        return is_planned(live) or not self.job.is_dataset

    def _of_run(self, live: Snapshot) -> Picture:
        self._read_at = live.taken_at
        self._ledger.expire()
        if is_planned(live):
            self.history.add(
                Reading(live.taken_at, live.totals, live.lag, live), self._window, True
            )
        now, recent = (self.history.span(s) for s in (self._window, verdict.WINDOW_SECONDS))
        if not (now and now.last.live is live):
            now = recent = None
        picture = self._blank(verdict.of_run(live, recent))
        picture.add_run(live, now)
        picture.add_rates(now, recent)
        return picture

    def _of_ledger(self) -> Picture | None:
        is_watched = time.monotonic() < self._looked_at + _UNWATCHED_SECONDS
        read = self._ledger.get(_WATCHED_SECONDS if is_watched else _UNWATCHED_SECONDS)
        if read is None or read.began_at < self._read_at:
            return self._blank(verdict.CHECKING) if self._picture.outline is None else None
        if (status := read.value) is None:
            summary = "Its ledger cannot be read, so its state is not known."
            return self._blank(verdict.of_fault("Unreachable", summary, read.problem))

        # A run on another host shows only in its commits.
        age = status.checkpoint_age
        is_fresh = age is not None and age < max(_ELSEWHERE_SECONDS, self._window)
        before = self.history.span(verdict.WINDOW_SECONDS)
        is_moving = (
            before and not before.last.live and status.counts.read > before.first.totals.read
        )
        is_running = status.running or bool(self.job.uses_kafka and is_fresh and is_moving)
        if read.began_at > self._read_at:
            self._read_at = read.began_at
            reading = Reading(read.began_at, status.counts, lag_of(status))
            self.history.add(reading, self._window, is_running)
        now, recent = (self.history.span(s) for s in (self._window, verdict.WINDOW_SECONDS))
        picture = self._blank(verdict.of_ledger(self.job, status, recent, is_running))
        picture.is_running = is_running
        picture.add_ledger(status, time.time() - read.began_at)
        picture.add_rates(now, recent)
        return picture

    @property
    def _window(self) -> float:
        return max(_RATE_SECONDS, 2 * self.job.commit_interval)

    def _blank(self, found: verdict.Verdict) -> Picture:
        job, last = self._job, self._picture
        if job is None:
            return Picture(last.id, last.name, found)
        return Picture(last.id, job.name, found, outline_of(job))
