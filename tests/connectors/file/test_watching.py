import gzip
import os
import time

import pytest

from headrace.connectors.file.tracking import planner, settling
from tests.support.file_source import Follower
from tests.support.project import counts, wait_for


def age(path, seconds=100):
    os.utime(path, (time.time() - seconds,) * 2)


@pytest.fixture
def job(tmp_path):
    follower = Follower(tmp_path, "*", watch=True, settle=60)
    assert follower.run(drain=False) == []
    return follower


def test_a_document_waits_until_it_has_settled_and_is_closed(job, tmp_path):
    (tmp_path / "a.txt.part").write_text("not ours")
    with (path := tmp_path / "a.txt").open("w") as writer:
        print("half", file=writer, flush=True)
        assert not job.has_changed()
        age(path)
        assert not job.has_changed()
        assert job.run(drain=False) == []
    assert job.has_changed()
    assert len(job.run(drain=False)) == 1
    assert not job.has_changed()


def test_half_a_json_line_waits_for_the_rest_but_not_for_ever(job, tmp_path):
    (path := tmp_path / "a.jsonl").write_bytes(b'{"n": 1}\n{"n"')
    age(path)
    assert job.has_changed()
    assert job.values(drain=False) == [b'{"n": 1}']
    assert not job.has_changed()
    path.write_bytes(b'{"n": 1}\n{"n": 2}')
    assert job.values(drain=False) == [b'{"n": 2}']
    path.write_bytes(b'{"n": 1}\n{"n": 2}\n{')
    assert job.values(drain=False) == []
    age(path, settling.PATIENCE + 1)
    assert job.has_changed()
    assert job.run(drain=False) == [("a.jsonl", 3, b"{")]


@pytest.mark.parametrize(("many", "start"), [(100, 1), (0, 5), (0, 10)])
def test_a_growing_table_gives_only_whole_rows(job, tmp_path, monkeypatch, many, start):
    monkeypatch.setattr(planner, "MANY", many)
    text, found = b'a,b\r\n1,"x\r\ny"\r\n2,zz', []
    for size in range(start, len(text) + 1):
        (tmp_path / "a.csv").write_bytes(text[:size])
        assert job.has_changed()
        found += job.values(drain=False)
    assert found == [b'{"a":"1","b":"x\\r\\ny"}']
    assert not job.has_changed()
    job.source = job.source.model_copy(update={"settle": 0})
    assert job.has_changed()
    assert job.values(drain=False) == [b'{"a":"2","b":"zz"}']


def test_a_plan_is_read_to_its_end_before_the_next(job, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(b"{}\n")
    job.plan()
    (tmp_path / "a.jsonl").write_bytes(b"{}\n{}\n")
    assert not job.has_changed()
    job.read(drain=False)
    assert job.has_changed()


@pytest.mark.parametrize("many", [0, 100])
def test_a_damaged_file_holds_up_no_other(job, tmp_path, caplog, monkeypatch, many):
    monkeypatch.setattr(planner, "MANY", many)
    whole = gzip.compress(b"1\n")
    (tmp_path / "b.jsonl").write_bytes(b"2\n")
    for data, expected in [(whole[:-4], [b"2"]), (whole, [b"1"])]:
        (tmp_path / "a.jsonl.gz").write_bytes(data)
        age(tmp_path / "a.jsonl.gz")
        assert job.values(drain=False) == expected
    assert "Left unfinished until it changes: a.jsonl.gz" in caplog.text


def test_a_run_that_drains_takes_files_that_have_just_been_written(tmp_path):
    (tmp_path / "a.csv").write_text("a\n1")
    assert Follower(tmp_path, ".", watch=True, settle=0.2).values() == [b'{"a":"1"}']


def test_a_watching_job_takes_new_files_and_lines(project):
    (folder := project.folder / "in").mkdir()
    project.job(dedup=False, source={"type": "file", "path": "in", "watch": True, "settle": 0.2})
    (folder / "a.jsonl").write_text('{"n": "1"}\n{"n"')
    run = project.start("--workers", 2)
    wait_for(lambda: project.progress() == 1)
    with (folder / "a.jsonl").open("a") as file:
        file.write(': "2"}\n')
    (folder / "b.csv").write_text("n\n3\n")
    wait_for(lambda: project.progress() == 3)
    assert counts(project.finish(run)) == {"delivered": 3}
    assert sorted(doc["n"] for doc in project.read()) == ["1", "2", "3"]
