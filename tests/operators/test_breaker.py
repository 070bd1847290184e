import socket
from collections import Counter

import pytest

from headrace.core import Retry, pauses
from headrace.operators import breaker, retries
from tests.support.lanes import Run, make_job

QUICK = {"retry": {"attempts": 3, "delay": 0.001}}


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(breaker, "_FIRST_WAIT", 0.002)
    monkeypatch.setattr(breaker, "_LONGEST_WAIT", 0.02)
    monkeypatch.setattr(breaker, "_QUIET_SECONDS", 0.02)
    monkeypatch.setattr(retries, "_EVIDENCE_SECONDS", 0.2)
    yield
    pauses.end("step step")


class Service:
    def __init__(self):
        self.is_down, self.calls = False, Counter()

    def __call__(self, doc):
        self.calls[doc.data["n"]] += 1
        if self.is_down:
            raise ConnectionError("refused")
        if doc.data.get("bad"):
            raise Retry("never")


@pytest.mark.parametrize("options", [{}, {"concurrency": 8}, {"retry": {"attempts": 1}}])
@pytest.mark.parametrize(("before", "during"), [(0, 2000), (50, 2000), (50, 1), (0, 2)])
def test_an_outage_pauses_the_job_and_costs_no_record(project, options, before, during):
    project.write({"n": n} for n in range(before + during))
    service = Service()
    with Run(make_job(project.folder, service, QUICK | options), slice_bytes=1) as run:
        if before:
            run.feed(before)
        run.work(until=lambda: run.lanes[0].settler.counts.delivered == before)
        service.is_down = True
        run.feed()
        run.work(until=pauses.current)
        run.work_for(0.05)
        status = run.commit()
        assert status.pauses == ["step step: ConnectionError: refused"]
        assert status.counts.pending < 500

        service.is_down = False
        assert run.finish().delivered == before + during
        assert not run.commit().pauses
    assert sorted(doc["n"] for doc in project.read()) == list(range(before + during))


@pytest.mark.parametrize("options", [{}, {"concurrency": 8}])
@pytest.mark.parametrize(
    ("count", "bad"),
    [(1, [0]), (30, [0]), (30, [29]), (30, range(20, 30)), (400, range(100, 200))],
)
def test_records_that_always_fail_become_dead_letters(project, options, count, bad):
    project.write({"n": n, "bad": n in bad} for n in range(count))
    service = Service()
    with Run(make_job(project.folder, service, QUICK | options)) as run:
        assert run.finish().dead_lettered == len(bad)
    assert {letter["attempts"] for letter in project.letters()} == {3}
    if len(bad) == 1:
        assert service.calls[bad[0]] == 3


def test_a_bad_record_that_waited_through_an_outage_still_fails(project):
    project.write({"n": n, "bad": n % 10 == 0} for n in range(100))
    service = Service()
    service.is_down = True
    with Run(make_job(project.folder, service, QUICK)) as run:
        run.feed()
        run.work(until=pauses.current)
        service.is_down = False
        counts = run.finish()
    assert (counts.delivered, counts.dead_lettered) == (90, 10)


def test_records_that_an_earlier_step_filters_do_not_vouch_for_a_later_one(project):
    project.write({"n": n} for n in range(400))
    service = Service()
    service.is_down = True
    steps = [
        {"call": lambda doc: [doc] * (doc.data["n"] % 2), "name": "odd"},
        {"call": service, "name": "step", **QUICK},
    ]
    with Run(make_job(project.folder, None, steps=steps)) as run:
        run.feed()
        run.work(until=pauses.current)
        service.is_down = False
        assert run.finish().delivered == 200


def test_without_the_breaker_an_outage_makes_dead_letters(project):
    project.write({"n": n} for n in range(40))
    service = Service()
    service.is_down = True
    with Run(make_job(project.folder, service, QUICK, circuit_breaker=False)) as run:
        assert run.finish().dead_lettered == 40


def test_an_outage_from_the_start_with_one_key_costs_no_record(project):
    project.write({"n": n, "key": "a"} for n in range(10))
    service = Service()
    service.is_down = True
    with Run(make_job(project.folder, service, QUICK), keyed_by="key") as run:
        run.feed()
        run.work(until=pauses.current)
        service.is_down = False
        assert run.finish().delivered == 10


def test_an_outage_does_not_use_up_a_record_that_once_failed_by_itself(project):
    project.write({"n": n} for n in range(5))
    service = Service()

    def step(doc):
        service(doc)
        if doc.data["n"] == 0 and service.calls[0] == 1:
            raise Retry
        service.is_down = service.calls[4] == 1 and doc.data["n"] == 4

    with Run(make_job(project.folder, step, {"retry": {"attempts": 3, "delay": 0.05}})) as run:
        run.feed()
        run.work(until=pauses.current)
        service.is_down = False
        assert run.finish().delivered == 5


def test_a_brief_outage_costs_a_record_one_attempt_at_most(project, monkeypatch):
    monkeypatch.setattr(retries, "_EVIDENCE_SECONDS", 1000)
    project.write({"n": n} for n in range(5))
    service = Service()
    service.is_down = True

    def step(doc):
        service(doc)
        if doc.data["n"] == 0 and service.calls[0] == 3:
            raise Retry

    with Run(make_job(project.folder, step, QUICK), slice_bytes=1) as run:
        run.feed(4)
        run.work(until=lambda: service.calls.total() == 8)
        service.is_down = False
        assert run.finish().delivered == 5


class Lookup:
    """A step that some records need a server for, which is not listening until `start`."""

    def __init__(self):
        self.server, self.refusals = socket.socket(), 0
        self.server.bind(("127.0.0.1", 0))

    def __call__(self, doc):
        if "link" in doc.data or doc.data["n"] % 10 == 0:
            self.refusals += 1
            socket.create_connection(self.server.getsockname()).close()


@pytest.fixture
def lookup():
    step = Lookup()
    with step.server:
        yield step


@pytest.mark.parametrize("options", [{}, {"concurrency": 8}, {"retry": {"attempts": 1}}])
@pytest.mark.parametrize("count", [1, 50])
def test_an_outage_that_only_some_records_meet_costs_none(project, lookup, options, count, caplog):
    project.write({"n": n} for n in range(count))
    needy = len(range(0, count, 10))
    with Run(make_job(project.folder, lookup, QUICK | options)) as run:
        run.feed()
        run.work(until=lambda: "likely outage" in caplog.text and lookup.refusals > 3 * needy)
        counts = run.commit().counts
        assert (counts.delivered, counts.pending) == (count - needy, needy)
        lookup.server.listen()
        assert run.finish().delivered == count


def test_patience_with_a_server_that_never_comes_has_an_end(project, lookup):
    project.write({"n": n} for n in range(5))
    with Run(make_job(project.folder, lookup, QUICK, circuit_breaker={"patience": 0.3})) as run:
        counts = run.finish()
    assert (counts.delivered, counts.dead_lettered) == (4, 1)
    assert lookup.refusals > 3


def test_a_record_that_names_the_host_is_at_fault_itself(project, lookup):
    project.write([{"n": 1}, {"n": 2, "link": "http://127.0.0.1:1/gone"}, {"n": 3}])
    with Run(make_job(project.folder, lookup, QUICK)) as run:
        assert run.finish().dead_lettered == 1
    assert lookup.refusals == 3


def test_a_bad_first_record_is_judged_by_those_that_wait_behind_it(project):
    project.write({"n": n, "key": "a", "bad": n < 2} for n in range(10))
    with Run(make_job(project.folder, Service(), QUICK), keyed_by="key") as run:
        counts = run.finish()
    assert (counts.delivered, counts.dead_lettered) == (8, 2)
