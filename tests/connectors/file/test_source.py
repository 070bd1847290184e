import gzip
import os
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import fsspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.connectors.file.source import FileSource
from headrace.connectors.file.tracking import bundles, planner
from headrace.connectors.source import PlanOutdated
from headrace.core import Failure, SourceError
from headrace.state import entries
from headrace.state.entries import Position, Progress, Unsettled
from tests.support.documents import docx, pdf
from tests.support.file_source import Follower
from tests.support.project import wait_for


def lines(start, stop):
    return [b'{"n": %d}' % n for n in range(start, stop)]


def jsonl(start, stop):
    return b"".join(line + b"\n" for line in lines(start, stop))


@pytest.fixture(params=["own splits", "bundles"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(planner, "MANY", 0 if request.param == "bundles" else 100)


def test_a_pattern_reads_files_in_order_but_never_the_jobs_own(project):
    project.write(lines(2, 4), "b.jsonl")
    members = gzip.compress(b'{"n": 0}\n') + gzip.compress(b'{"n": 1}')
    (project.folder / "a.JSONL.GZ").write_bytes(members)
    project.write([], "c.jsonl")
    project.job(dedup=False, source={"type": "file", "path": "*.[jJ][sS][oO][nN][lL]*"})
    assert project.run() == {"delivered": 4}
    (project.folder / "0.jsonl").write_bytes(b'\xef\xbb\xbf{"n": 4}\r\n\r\n  \r\n')
    assert project.run() == {"delivered": 1}
    assert (project.folder / "out.jsonl").read_bytes() == jsonl(0, 5)


@pytest.mark.parametrize(
    ("name", "first", "then", "expected"),
    [
        ("a.jsonl", b"{}\n", b"[]\n", [(2, b"[]")]),
        ("a.jsonl", b"{}", b"\r\n[]", [(2, b"[]")]),
        ("a.jsonl", b"{}\n[", b"]\n", [(2, b"[]")]),
        ("a.jsonl.gz", gzip.compress(b"{}\n"), gzip.compress(b"[]\n"), [(2, b"[]")]),
        ("a.csv", b"a\r\n1\r", b"\n2\r\n", [(3, b'{"a":"2"}')]),
        ("a.csv", b'a\n1\n"x\ny', b'z"\n', [(3, b'{"a":"x\\nyz"}')]),
        ("a.json", b"[{}, {", b"}]", [(1, b"{}"), (2, b"{}")]),
        ("a.txt", b"a", b"b", [(1, b'{"path":"a.txt","title":null,"text":"ab"}')]),
    ],
    ids=range(8),
)
def test_a_file_that_grew_is_continued(either_way, tmp_path, name, first, then, expected):
    job = Follower(tmp_path, name)
    (tmp_path / name).write_bytes(first)
    assert job.run()
    (tmp_path / name).write_bytes(first + then)
    assert job.run() == [(name, *each) for each in expected]
    assert job.run() == []


def test_half_a_line_that_only_some_workers_have_settled(tmp_path):
    job = Follower(tmp_path, "a.jsonl")
    (tmp_path / "a.jsonl").write_bytes(b"1\n2\n3")
    job.run(most=1)
    job.stored["at/0-32/a.jsonl"] = entries.encode(Position(4, 5))
    (tmp_path / "a.jsonl").write_bytes(b"1\n2\n34\n")
    assert job.values() == [b"2", b"34"]
    assert Progress(job.stored).admitted("a.jsonl") == [4] * 64
    assert job.values() == []


@pytest.mark.parametrize("waiting", ["1", "3"])
def test_half_a_row_is_made_whole_while_a_record_is_pending(project, waiting):
    project.job(dedup=False, source={"type": "file", "path": "in.csv"})
    source = f"""
        def step(doc):
            if doc.data["n"] == "{waiting}" and not os.path.exists("mended"):
                raise Retry("not yet")
        """
    project.step(source, retry={"attempts": 1000, "delay": 0.2})
    (project.folder / "in.csv").write_text("n\n0\n1\n2\n3")
    run = project.start()
    wait_for(lambda: project.progress() == 4)
    project.kill(run)
    (project.folder / "in.csv").write_text("n\n0\n1\n2\n34\n5\n")
    (project.folder / "mended").touch()
    project.run()
    half = ["3"] if waiting == "1" else []
    assert sorted(doc["n"] for doc in project.read()) == ["0", "1", "2", *half, "34", "5"]
    assert (project.status()["pending"], project.letters()) == (0, [])


def test_a_replaced_file_is_read_anew_and_a_touched_one_is_not(either_way, tmp_path):
    job, path = Follower(tmp_path, "in.jsonl"), tmp_path / "in.jsonl"
    path.write_bytes(jsonl(1000, 3000))
    job.run()
    os.utime(path, (1, 1))
    assert job.run() == []
    before = path.stat()
    path.write_bytes(jsonl(1000, 3000).replace(b"2000", b"9999"))
    wait_for(lambda: os.utime(path, (1, 1)) or path.stat().st_ctime_ns != before.st_ctime_ns)
    assert len(job.run()) == 2000


def test_a_file_that_was_replaced_before_its_end_was_read_is_named(tmp_path):
    job, path = Follower(tmp_path, "in.jsonl"), tmp_path / "in.jsonl"
    path.write_bytes(jsonl(0, 5))
    job.run(most=2)
    path.write_bytes(jsonl(5, 6))
    assert "record 3 and on were not settled" in job.plan()[0].warning


@pytest.mark.parametrize("count", [10, 100_000])
def test_a_file_that_changes_after_the_plan(either_way, tmp_path, count):
    job, path = Follower(tmp_path, "in.jsonl"), tmp_path / "in.jsonl"
    path.write_bytes(jsonl(0, count))
    job.plan()
    path.write_bytes(jsonl(1, count + 2))
    with pytest.raises(PlanOutdated):
        job.read()
    job.plan()
    path.write_bytes(jsonl(1, count + 9))
    assert len(job.read()) == count + 1


def test_a_file_that_is_overwritten_while_it_is_read(tmp_path):
    (path := tmp_path / "in.jsonl").write_bytes(jsonl(0, 100_000))
    batches = FileSource(path=path).batches()
    next(batches)
    path.write_bytes(jsonl(5, 110_000))
    with pytest.raises(PlanOutdated, match="overwritten"):
        next(batches)


def test_a_damaged_gzip_file_is_never_taken_for_a_short_one(tmp_path):
    job, whole = Follower(tmp_path, "in.jsonl.gz"), gzip.compress(jsonl(0, 100_000), 1)
    (tmp_path / "in.jsonl.gz").write_bytes(whole[:-1000])
    with pytest.raises(SourceError, match=r"in\.jsonl\.gz cannot be read from line ") as caught:
        job.run()
    line = int(str(caught.value).split()[6])
    (tmp_path / "in.jsonl.gz").write_bytes(whole)
    assert job.values() == lines(line - 1, 100_000)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("no*.jsonl", "no input file matches"),
        (".", "is a folder"),
        ("job.yaml", "not named .jsonl"),
        ("a.xlsx", "Save its sheet as CSV"),
    ],
)
def test_a_wrong_path(tmp_path, path, message):
    (tmp_path / "job.yaml").touch()
    (tmp_path / "a.xlsx").touch()
    with pytest.raises(SourceError, match=message):
        Follower(tmp_path, path).plan()


def test_no_part_of_the_output_is_input(tmp_path):
    for name in ("out", "out.part-1", "out.part-0-000001", "out-of-print"):
        (tmp_path / f"{name}.jsonl").write_text("{}")
    job = Follower(tmp_path, ".")
    job.context.own_files.append(tmp_path / "out.jsonl")
    assert [name for name, _, _ in job.run()] == ["out-of-print.jsonl"]


def test_the_state_folder_is_no_input_unless_the_input_lies_in_it(tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/x.json").write_text("{}")
    for path, count in [(".", 0), ("state/*.json", 1)]:
        job = Follower(tmp_path, path, watch=True, settle=0)
        job.context.state_folder = tmp_path / "state"
        assert len(job.run()) == count


def test_a_folder_of_documents(tmp_path):
    files = {
        "a.MD": b"# A",
        "b/c.html": b"<title>C</title>",
        "b/d.pdf": pdf("text", title="D"),
        "e.docx": docx("E"),
        "f.pdf": b"broken",
        "g.csv": b"n,title\n1\n2,G",
        **dict.fromkeys(["~$e.docx", ".hidden/x.txt", "x.png"], b"x"),
    }
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    (tmp_path / "b/loop").symlink_to(tmp_path)
    found = list(FileSource(path=tmp_path).documents())
    failed = [each.document for each in found if isinstance(each, Failure)]
    assert [(Path(doc.topic).name, doc.offset) for doc in failed] == [("f.pdf", 1), ("g.csv", 2)]
    assert [each.data["title"] for each in found if not isinstance(each, Failure)] == [*"ACDEG"]
    assert found[2].data == {"path": str(tmp_path / "b/d.pdf"), "title": "D", "text": "text"}


def test_many_files_share_a_few_entries_and_keep_their_places(project):
    (folder := project.folder / "in").mkdir()
    for n in range(2500):
        (folder / f"{n:04}.txt").write_text(f"text {n}")
    (folder / "1500.csv").write_text("a,b\n\n1\n")
    project.job(source={"type": "file", "path": "in"})
    assert project.run("--workers", 2) == {"delivered": 2500, "dead_lettered": 1}
    assert sorted(doc["path"] for doc in project.read()) == [f"in/{n:04}.txt" for n in range(2500)]
    (letter,) = project.letters()
    assert (letter["file"], letter["line"], letter["value"]) == ("in/1500.csv", 3, "1")
    assert len(project.status()["positions"]) == 3


def test_the_ledger_of_a_folder_that_files_pass_through_stays_small(tmp_path, monkeypatch):
    monkeypatch.setattr(planner, "MANY", 0)
    monkeypatch.setattr(bundles, "_MOST_FILES", 10)
    job = Follower(tmp_path, "*.txt")
    for turn in range(30):
        for path in (paths := [tmp_path / f"{turn}-{n}.txt" for n in range(4)]):
            path.write_text("x")
        assert [name for name, _, _ in job.run()] == [path.name for path in paths]
        for path in paths:
            path.unlink()
    assert len(job.stored) <= 4


def test_large_files_that_have_gone_are_forgotten_as_new_ones_come(tmp_path, monkeypatch):
    monkeypatch.setattr(planner, "_GONE_BUT_KNOWN", 3)
    job = Follower(tmp_path, "*.jsonl")
    for night in range(10, 30):
        (path := tmp_path / f"{night}.jsonl").write_bytes(b"{}\n")
        assert job.values() == [b"{}"]
        path.unlink()
        if night == 10:
            waiting = Position(1, 0, "", 2, [Unsettled(1, 0, 1, True)])
            job.stored["at/0-64/10.jsonl"] = entries.encode(waiting)
    assert list(Progress(job.stored).splits) == [f"{n}.jsonl" for n in (10, 26, 27, 28, 29)]
    assert len(job.stored) == 10


def test_a_folder_that_is_away_for_a_while_is_not_forgotten(tmp_path, monkeypatch):
    monkeypatch.setattr(planner, "_GONE_BUT_KNOWN", 1)
    (folder := tmp_path / "in").mkdir()
    for n in range(5):
        (folder / f"{n}.jsonl").write_bytes(b"{}\n")
    job = Follower(tmp_path, "in")
    assert len(job.run()) == 5
    folder.rename(tmp_path / "away")
    assert job.run() == []
    (tmp_path / "away").rename(folder)
    assert job.run() == []


@pytest.mark.parametrize("pattern", ["*", "*.csv", "**/*.CSV", "memory://cases/*.csv"])
def test_a_pattern_takes_the_extension_in_any_case_and_no_lock_file(tmp_path, pattern):
    for name in ("a.csv", "B.CSV", "~$a.csv", "~$a.csv.xlsx"):
        (tmp_path / name).write_text("n\n1\n")
        fsspec.filesystem("memory").pipe(f"/cases/{name}", b"n\n1\n")
    found = [name.rpartition("/")[2] for name, _, _ in Follower(tmp_path, pattern).run()]
    assert found == ["B.CSV", "a.csv"]


def test_unread_files_that_go_and_come_back_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(planner, "MANY", 0)
    job = Follower(tmp_path, "*.jsonl")
    for n in range(3):
        (tmp_path / f"{n}.jsonl").write_bytes(jsonl(n, n + 1))
    job.run(most=1)
    (tmp_path / "1.jsonl").rename(tmp_path / "away")
    assert job.values() == lines(2, 3)
    (tmp_path / "away").rename(tmp_path / "1.jsonl")
    assert job.values() == lines(1, 2)


changes = st.tuples(st.sampled_from("abcdef"), st.sampled_from(["add", "add", "replace", "remove"]))


@settings(max_examples=150)
@given(st.lists(st.tuples(st.lists(changes, max_size=6), st.integers(0, 9)), max_size=8))
def test_each_line_is_read_once_and_in_order_through_changes_and_crashes(turns):
    with (
        tempfile.TemporaryDirectory() as name,
        patch.multiple(planner, MANY=2, _SMALL=30),
        patch.object(bundles, "_MOST_FILES", 3),
    ):
        folder, count, found = Path(name), 0, []
        (folder / "0.jsonl").touch()
        job = Follower(folder, "*.jsonl")
        for edits, most in [*turns, ([], None)]:
            for stem, edit in edits:
                path = folder / f"{stem}.jsonl"
                if edit != "add":
                    path.unlink(missing_ok=True)
                if edit != "remove":
                    with path.open("ab") as file:
                        file.write(jsonl(count, count := count + 2))
            # Stands in for a clock that always moves on between two changes.
            for path in folder.glob("*.jsonl"):
                os.utime(path, (count, count))
            found += job.run(most=most)
        assert len({value for _, _, value in found}) == len(found)
        for path in folder.glob("*.jsonl"):
            expected = [(path.name, *line) for line in enumerate(path.read_bytes().splitlines(), 1)]
            assert [each for each in found if each in expected] == expected


def test_a_bundle_is_read_again_without_the_files_that_have_gone(tmp_path, monkeypatch):
    monkeypatch.setattr(planner, "MANY", 0)
    job = Follower(tmp_path, "*.jsonl")
    for n in range(4):
        (tmp_path / f"{n}.jsonl").write_bytes(jsonl(n, n + 1))
    job.plan()
    (tmp_path / "3.jsonl").unlink()
    assert [split.anew for split in job.plan()] == [True]
    job.read()
    (tmp_path / "1.jsonl").unlink()
    (split,) = job.plan()
    job.splits, job.stored = [replace(split, resume=Position(2, 0))], {}
    assert job.read() == [("2.jsonl", 1, b'{"n": 2}')]
