"""A following host's side: runs workers for the leader, and passes on what they say."""

import logging
import socket
import threading
from queue import Empty, SimpleQueue
from typing import IO, Any

from headrace.core.errors import HeadraceError
from headrace.dataflows import remains
from headrace.dataflows.crew import Crew
from headrace.dataflows.hosts import link as words
from headrace.dataflows.hosts.leader import facts
from headrace.dataflows.hosts.link import Ended, Join, Link
from headrace.dataflows.hosts.roster import Roster
from headrace.dataflows.job import Job
from headrace.dataflows.messages import STOP, Vitals
from headrace.dataflows.tracker import Summary, Tracker
from headrace.operators.fingerprinter import shards_of_lane
from headrace.state.fingerprints import discard_indexes

log = logging.getLogger(__name__)

_DIAL_SECONDS = 1


def find_leader(job: Job, roster: Roster, workers: int) -> Link | None:
    """Joins the host that leads, if one does. No other listens."""
    for index, address in enumerate(roster.addresses):
        if index == roster.index:
            continue
        try:
            connected = socket.create_connection(address, _DIAL_SECONDS)
        except OSError:
            continue
        try:
            link = Link(connected, job.name)
        except OSError as error:
            log.warning("Cannot follow %s: %s", roster.name(index), error)
            continue
        link.send(Join(roster.index, workers, facts(job, roster), remains.left_by_last_run(job)))
        if (answer := link.receive()) == words.WELCOME:
            log.info("Following %s", roster.name(index))
            return link
        link.close()
        if isinstance(answer, HeadraceError):
            raise answer
    return None


class Follower:
    def __init__(
        self, job: Job, addresses: list[str], lock: IO[bytes], link: Link, tracker: Tracker
    ) -> None:
        self._job, self._addresses, self._lock = job, addresses, lock
        self._link, self._tracker = link, tracker
        self._orders: SimpleQueue[Any] = SimpleQueue()
        self._crew: Crew | None = None
        tracker.is_following = True
        threading.Thread(target=self._receive, name="leader", daemon=True).start()

    def follow(self, stop: threading.Event) -> Summary | None:
        """The job's summary if its source has ended; None if the leader has gone, or on `stop`."""
        is_leaving = False
        while not (stop.is_set() and self._crew is None):
            self._tracker.clock.tick()
            if stop.is_set() and not is_leaving:
                is_leaving = True
                self._link.send(words.LEAVE)
            is_working = self._crew is not None and self._crew.is_working
            if self._crew and is_working:
                for worker, message in self._crew.listen(0.05):
                    self._pass_on(worker, message, stop)
            try:
                order = self._orders.get(block=not is_working, timeout=0.05)
            except Empty:
                continue
            if order is None:
                log.warning("The leading host has gone")
                return None
            if isinstance(order, Ended):
                if isinstance(order.outcome, HeadraceError):
                    raise order.outcome
                return order.outcome
            self._obey(order)
        return None

    def close(self) -> None:
        self._end_crew()
        self._link.close()
        self._tracker.is_following = False

    def _pass_on(self, worker: int, message: object, stop: threading.Event) -> None:
        if isinstance(message, Vitals):
            self._tracker.observe(worker, message)
        if message == STOP:  # A signal to this host's processes is not meant for the others.
            stop.set()
        else:
            self._link.send((worker, message))

    def _obey(self, order: Any) -> None:
        if order == words.START:
            self._crew = Crew(self._job, self._addresses, self._lock)
        elif order == words.CLOSE:
            self._end_crew()
            self._link.send(words.CLOSED)
        elif self._crew and isinstance(order, list):
            own = [shards_of_lane(task.worker, len(task.addresses)) for task in order]
            discard_indexes(self._job.state_folder, own)
            self._crew.assign(order)
        elif self._crew:
            self._crew.tell(order)

    def _end_crew(self) -> None:
        if self._crew:
            self._crew.close()
            self._crew = None
            self._tracker.rest()

    def _receive(self) -> None:
        while (order := self._link.receive()) is not None:
            self._orders.put(order)
        self._orders.put(None)
