"""The stand-alone operators with bytewax's recovery store."""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import timedelta

import bytewax.operators as op
import pytest
from bytewax.dataflow import Dataflow
from bytewax.errors import BytewaxRuntimeError
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.testing import TestingSink as ListSink
from bytewax.testing import TestingSource as ListSource
from bytewax.testing import cluster_main, run_main

from devtools.kafka.process import free_ports
from headrace.operators import deduplicate, output

EVERY_BATCH = timedelta(0)
LONG = timedelta(hours=1)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "recovery").mkdir()
    init_db_dir(tmp_path / "recovery", 2)
    return tmp_path


def execute(folder, items, interval=EVERY_BATCH, workers=1, batch_size=1, **options):
    flow, got = Dataflow("test"), []
    stream = op.input("read", flow, ListSource(items, batch_size))
    options = {"state_dir": folder / "state", "lanes": 2, **options}
    output("write", deduplicate("dedup", stream, **options).delivered, ListSink(got))
    given = {"epoch_interval": interval, "recovery_config": RecoveryConfig(folder / "recovery")}
    if workers == 1:
        run_main(flow, **given)
    else:
        cluster_main(flow, [], 0, worker_count_per_proc=workers, **given)
    return sorted(item["n"] for item in got)


def records(*numbers):
    return [{"n": n} for n in numbers]


def refusal(*arguments, **options):
    with pytest.raises(BytewaxRuntimeError) as caught:
        execute(*arguments, **options)
    return str(caught.getrepr())


def test_a_replayed_item_is_no_copy_of_itself(folder):
    first, second = records(*range(10)), records(3, 10, 11, 10)
    items = [*first, ListSource.EOF(), *second, ListSource.ABORT(), *records(11, 0, 12)]
    assert execute(folder, items) == list(range(10))
    assert execute(folder, items, LONG) == [10, 11]  # Its one epoch is never recorded.
    assert execute(folder, items) == [10, 11, 12]


@pytest.mark.parametrize(
    ("before", "meanwhile"),
    [(10, records(0)), (10, []), (0, [])],
    ids=["one item", "idle", "idle, and the first items ever"],
)
def test_snapshots_of_an_epoch_that_was_never_recorded_do_not_count(folder, before, meanwhile):
    start, later = [*records(*range(before)), ListSource.EOF()], records(*range(10, 20))
    execute(folder, start, LONG)
    # As if killed after the lanes' snapshots were written, and before the epoch's end was.
    crashed = shutil.copytree(folder, folder / "crashed")
    execute(crashed, [*start, *later], LONG)
    for part in (folder / "recovery").glob("*.sqlite3"):
        with closing(sqlite3.connect(part)) as db, db:
            db.execute("ATTACH ? AS crashed", [str(crashed / "recovery" / part.name)])
            stale = "SELECT * FROM crashed.snaps WHERE step_id LIKE '%lanes'"
            db.execute(f"INSERT OR IGNORE INTO snaps {stale}")
    items = [*start, *meanwhile, *[ListSource.PAUSE(timedelta(seconds=0.3))] * 2]
    items += [ListSource.ABORT(), *later]
    assert execute(folder, items, timedelta(seconds=0.2)) == []
    assert execute(folder, items, LONG) == list(range(10, 20))


def test_fingerprints_survive_a_change_of_worker_count(folder):
    items = []
    for turn, workers in enumerate([1, 2, 3, 1], 1):
        items += [*records(*range(20 * turn)), ListSource.EOF()]
        new = execute(folder, items, workers=workers, batch_size=5)
        assert new == list(range(20 * turn - 20, 20 * turn))


def test_the_last_content_of_a_key_survives(folder):
    items = [*({"id": 1, "n": n} for n in [1, 2, 3, 4, 5, 1]), ListSource.EOF()]
    items += [{"id": 1, "n": n} for n in [1, 5, 5]]
    assert execute(folder, items, dedup={"key": "id"}) == [1, 1, 2, 3, 4, 5]
    assert execute(folder, items, dedup={"key": "id"}) == [5]


def test_snapshots_hold_only_the_last_epochs(folder):
    assert len(execute(folder, records(*range(4000)), batch_size=100)) == 4000
    sizes = []
    for part in (folder / "recovery").glob("*.sqlite3"):
        with closing(sqlite3.connect(part)) as db:
            sizes += [size for (size,) in db.execute("SELECT length(ser_change) FROM snaps")]
    assert 16 * 10 < max(filter(None, sizes)) < 16 * 300


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("state removed", "lacks fingerprints that"),
        ("recovery emptied", "recovery store lacks"),
        ("recovery put back", "newer than"),
        ("settings", "dedup.fields"),
    ],
)
def test_state_that_does_not_match_is_refused(folder, change, message):
    items = [*records(1), ListSource.EOF(), *records(*range(8)), ListSource.EOF(), *records(9)]
    shutil.copytree(folder / "recovery", folder / "emptied")
    execute(folder, items, lanes=1)
    shutil.copytree(folder / "recovery", folder / "put back")
    execute(folder, items, lanes=1)
    what, _, how = change.partition(" ")
    if how:
        shutil.rmtree(folder / what)
    if what == "recovery":
        (folder / how).rename(folder / what)
    dedup = {"fields": "n"} if what == "settings" else True
    assert message in refusal(folder, items, lanes=1, dedup=dedup)


def test_without_a_state_dir_a_restart_forgets(folder):
    items = [*records(1, 1, 2), ListSource.EOF(), *records(1, 3)]
    assert execute(folder, items, state_dir=None) == [1, 2]
    assert execute(folder, items, state_dir=None) == [1, 3]


FLOW = """
import os, sys, time
from datetime import timedelta
import bytewax.operators as op
from bytewax.dataflow import Dataflow
from bytewax.outputs import DynamicSink, StatelessSinkPartition
from bytewax.recovery import RecoveryConfig
from bytewax.testing import TestingSource, cluster_main
from headrace.operators import dead_letter, output, process

class Append(DynamicSink, StatelessSinkPartition):
    def __init__(self, name):
        self.file = os.open(name, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    def build(self, *_):
        return self
    def write_batch(self, lines):
        time.sleep(0.003)
        os.write(self.file, "".join(f"{line}\\n" for line in lines).encode())

def step(doc):
    if doc.data["n"] % 50 == 0:
        raise ValueError

flow = Dataflow("test")
items = [{"n": n, "text": n % 1501} for n in range(2000)]
stream = op.input("read", flow, TestingSource(items, 20))
out = process("step", stream, step, {"fields": "text"}, "state", lanes=4)
stream = op.map("number", out.delivered, lambda item: item["n"])
for hop in range(40):  # Enough for bytewax's own output to fall behind recovery.
    stream = op.map(f"hop{hop}", stream, int)
output("write", stream, Append("out"))
dead_letter("dead", out.failed, Append("dead"))
threads, me, *addresses = sys.argv[1:]
cluster_main(
    flow, addresses, int(me), epoch_interval=timedelta(0),
    recovery_config=RecoveryConfig("recovery"), worker_count_per_proc=int(threads),
)
"""


def test_kills_and_changing_workers_lose_nothing(folder):
    def start(threads, me=0, *addresses):
        command = [sys.executable, "-c", FLOW, str(threads), str(me), *addresses]
        return subprocess.Popen(command, cwd=folder)

    def written(name="out"):
        return (folder / name).read_text().splitlines() if (folder / name).exists() else []

    for threads, lines in [(1, 300), (2, 700)]:
        with start(threads) as running:
            while len(written()) < lines and running.poll() is None:
                time.sleep(0.005)
            running.kill()
        assert running.returncode == -signal.SIGKILL

    addresses = [f"127.0.0.1:{port}" for port in free_ports(2)]
    processes = [start(1, me, *addresses) for me in range(2)]
    try:
        assert [each.wait(60) for each in processes] == [0, 0]
    finally:
        for each in processes:
            each.kill()

    # A text whose first copy failed is delivered by its second.
    good = {n for n in range(2000) if n % 50 and (n < 1501 or (n - 1501) % 50 == 0)}
    assert set(map(int, written())) == good
    assert len(written()) <= len(good) + 2 * 2 * 20
    letters = {json.loads(json.loads(line)["value"])["n"] for line in written("dead")}
    assert letters == set(range(0, 1501, 50))
