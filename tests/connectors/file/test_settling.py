"""Half-written files in a run that does not watch."""

import os
import threading

import pytest

from headrace.connectors.file.tracking import planner, settling
from headrace.core import SourceError
from tests.support.file_source import Follower


@pytest.mark.parametrize("many", [0, 100])
def test_half_a_row_waits_while_its_writer_is_there(tmp_path, monkeypatch, caplog, many):
    monkeypatch.setattr(planner, "MANY", many)
    job = Follower(tmp_path, "*.csv", settle=0)
    with (tmp_path / "a.csv").open("wb", buffering=0) as writer:
        writer.write(b"n\n1\n2")
        assert job.values() == [b'{"n":"1"}']
        assert "left for a later run: a.csv" in caplog.text
        writer.write(b"5")
    assert job.values() == [b'{"n":"25"}']


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_copy_that_breaks_off_gives_only_whole_rows(tmp_path, encoding):
    title, table = "\ufeffStock;\r\nMarch;\r\n;\r\nn", "ame;n\r\né;125\r\nb;30\r\n"
    title, whole = (text.encode(encoding.replace("16", "16-le")) for text in (title, title + table))
    settings = {"require_line_end": True, "encoding": encoding, "types": {"n": "integer"}}
    for size in range(len(title), len(whole)):
        job = Follower(tmp_path, "a.csv", settle=0, **settings)
        (tmp_path / "a.csv").write_bytes(whole[:size])
        found = job.values()
        (tmp_path / "a.csv").write_bytes(whole)
        assert found + job.values() == ['{"name":"é","n":125}'.encode(), b'{"name":"b","n":30}']


def test_a_document_that_is_being_written_is_left_and_one_that_rests_is_not(tmp_path):
    with (tmp_path / "a.txt").open("wb", buffering=0) as writer:
        writer.write(b"half")
        job = Follower(tmp_path, "a.txt", settle=0.6)
        (later := threading.Timer(0.3, writer.write, [b", and more"])).start()
        assert job.values() == []
        later.join()
        assert job.values() == [b'{"path":"a.txt","title":null,"text":"half, and more"}']


def test_a_dataset_is_not_built_from_half_a_file(tmp_path):
    job = Follower(tmp_path, "a.csv", settle=0)
    job.context.is_dataset = True
    with (tmp_path / "a.csv").open("wb", buffering=0) as writer:
        writer.write(b"n\n1\n2")
        with pytest.raises(SourceError, match=r"a\.csv is not whole yet"):
            job.plan()


@pytest.mark.parametrize(("system", "count"), [("nfs4", 1), ("cifs", 1), ("ext4", 0)])
def test_a_share_that_refuses_leases_holds_no_file_back(tmp_path, monkeypatch, system, count):
    device = tmp_path.stat().st_dev
    mount = f"36 35 {os.major(device)}:{os.minor(device)} / /in rw shared:1 - {system} host:/in rw"
    (mounts := tmp_path / "mounts").write_text(mount)
    monkeypatch.setattr(settling, "_MOUNTS", mounts)
    with (tmp_path / "a.txt").open("wb", buffering=0) as writer:  # It has the lease refused.
        writer.write(b"text")
        assert len(Follower(tmp_path, "a.txt", watch=True, settle=0).run()) == count
