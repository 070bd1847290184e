"""Dead letters in files: reading them, and taking them again."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from headrace.dataflows import Job
from headrace.dataflows.repair.redrive import redrive
from tests.support.project import counts, wait_for


def entries(project):
    with closing(Job.from_yaml(project.file).connect()[1]) as ledger:
        return ledger.entries()


def test_from_the_list_to_a_corrected_delivery(project, operator):
    escape = "\x1b]0;title\x07\x9b31m\u202e"
    exact = b'{"n": 5, "bad": "price", "x": 0.12345678901234567890123}'
    project.write(
        [{"n": 1}, {"n": 2, "bad": "date"}, {"n": 3, "bad": escape}, b'{"n": 4,', exact, b"\xff"]
    )
    assert operator.json("dlq redrive")["queued"] == 0
    assert project.run() == {"delivered": 1, "dead_lettered": 5}

    listed = operator.json("dlq list")
    assert [(x["id"], x["line"]) for x in listed["letters"]] == [
        (f"0:{n}", n + 1) for n in range(1, 6)
    ]
    assert sum(cause["count"] for cause in listed["causes"]) == listed["total"] == 5
    assert len(operator.letters("--step", "decode")) == 2
    assert [x["line"] for x in operator.letters("--error", "valueerror: DATE")] == [2]
    assert (len(operator.letters("--since", "1h")), operator.letters("--until", "1h")) == (5, [])
    assert "is not a time" in operator("dlq list", "--since", "tuesday", status=2)
    assert "no dead letter 0:9" in operator("dlq redrive", "0:1", "0:9", status=2)
    assert "steps.py" in operator("dlq show", "0:1")
    for command in ("dlq list", "dlq show", "dlq export"):
        assert not set(operator(command)) & set("\x1b\x07\x9b\u202e")
    assert operator.json("dlq show", "0:2")["letters"][0]["error"]["message"] == f"{escape} in 3"

    exported = operator("dlq export", "0:3", "0:4", "0:5")
    fix = project.folder / "fix.jsonl"
    fix.write_text(exported.replace('4,"', '4,,"'))
    assert "fix.jsonl line 1" in operator("dlq redrive", "--from", fix, status=2)
    fix.write_text(exported.replace('4,"', '4}"').replace('"price"', "false"), "utf-8-sig")
    assert operator.json("dlq redrive", "--from", fix, "--dry-run")["queued"] == 3
    assert operator.json("dlq redrive", "--from", fix)["corrected"] == 2
    fix.write_text('{\n "n": 2\n}\n')
    assert operator.json("dlq redrive", "0:1", "--from", fix)["queued"] == 1
    assert [x["id"] for x in operator.letters("--state", "new")] == ["0:2"]

    assert project.run() == {"delivered": 3, "dead_lettered": 1}
    assert [doc["n"] for doc in project.read()] == [1, 4, 5, 2]
    assert b"0.12345678901234567890123" in (project.folder / "out.jsonl").read_bytes()
    assert [x["id"] for x in operator.letters("--state", "new")] == ["0:2", "0:6"]
    assert not operator.letters("--state", "queued")

    assert project.run() == {}
    assert not [key for key in entries(project) if "request" in key or "@" in key]
    assert not [key for key in entries(project) if "content" in key]
    assert operator.json("status")["redriven"] == 4
    operator("reset", "--yes")
    assert (operator.letters(), [key for key in entries(project) if "repair" in key]) == ([], [])


def test_unrepaired_letters_are_taken_once_and_do_not_loop(project, operator):
    project.write([{"n": n, "bad": "date"} for n in range(10)])
    project.run()
    first = operator.json("dlq redrive", "--limit", 3)
    assert (first["queued"], first["has_more"]) == (3, True)
    job = Job.from_yaml(project.file)
    with ThreadPoolExecutor() as pool:
        assert sum(done.queued for done in pool.map(redrive, [job] * 4)) == 7

    assert project.run() == {"dead_lettered": 10}

    again = operator.letters("--state", "new")
    assert [(x["line"], x["attempts"], x["redrives"]) for x in again] == [
        (line, 2, 1) for line in range(1, 11)
    ]
    assert len(operator.json("dlq list")["causes"]) == 1


def test_a_redrive_is_exactly_once_through_a_kill(project, operator):
    project.job(failure_ceiling=False).write([{"n": n, "bad": "date"} for n in range(1500)])
    project.run("--workers", 2)
    operator.fix()
    (project.folder / "slow").touch()
    assert operator.json("dlq redrive")["queued"] == 1500
    running = project.start()
    wait_for(lambda: project.progress() > 1500)
    project.kill(running)
    (project.folder / "slow").unlink()

    project.run("--workers", 2)

    assert sorted(doc["n"] for doc in project.read()) == list(range(1500))
    assert counts(operator.json("status")) == {"delivered": 1500, "dead_lettered": 1500}


def test_in_key_mode_a_redrive_leaves_a_later_version_alone(project, operator):
    project.job(dedup={"key": "id"})
    project.write([{"id": "a", "bad": 1}, {"id": "a", "v": 2}, {"id": "b", "bad": 1}])
    project.run()
    operator.fix()
    operator("dlq redrive")
    assert project.run() == {"delivered": 1, "filtered": 1}
    assert [(doc["id"], doc.get("v")) for doc in project.read()] == [("a", 2), ("b", None)]


def test_a_cut_line_is_read_again_from_its_file_or_left(project, operator):
    long = {"text": "x" * 2_000_000}
    project.job(max_record_size=1000).write([long])
    project.run()
    assert operator.json("dlq redrive")["cut_ids"] == ["0:1"]
    project.job(max_record_size="4MB")
    assert operator.json("dlq redrive")["queued"] == 1
    project.run()
    assert project.read() == [long]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (b"", "is empty"),
        (b"\xff\xfe{", "not UTF-8"),
        (b'{"n": 1}', "line 1: Object missing required field `id`"),
        (b'{"id": "seven", "value": {}}', "not a letter's id"),
        (b'{"id": "0:1"}', "no value"),
        (b'{"id": "0:1", "value": {}}\r\n\r\n{"id": "0:1", "value": {}}', "line 3 has 0:1"),
        (json.dumps({"id": "0:1", "value": {}}, indent=1).encode(), "no dead letter 0:1"),
    ],
)
def test_bad_corrections_are_refused_with_their_place(project, operator, text, said):
    (project.folder / "fix.jsonl").write_bytes(text)
    assert said in operator("dlq redrive", "--from", "fix.jsonl", status=2)


def test_an_exported_document_that_is_left_as_it_was_is_no_correction(project, operator):
    project.write([b'{"n":  1, "bad": "date"}', b'{"n": 2, "bad": "price"}'])
    project.run()
    fix = project.folder / "fix.jsonl"
    fix.write_text(operator("dlq export").replace('"price"', "false"))
    assert operator.json("dlq redrive", "--from", fix)["corrected"] == 1
    assert project.run() == {"delivered": 1, "dead_lettered": 1}
    assert project.letters()[-1]["value"] == '{"n":  1, "bad": "date"}'


def test_a_redrive_after_a_replay_delivers_nothing_twice(project, operator):
    project.job(dedup={"key": "id"}).write([{"id": "a", "bad": 1}])
    project.run()
    operator.fix()
    operator("replay", "--all", "--yes")
    operator("dlq redrive")
    assert project.run() == {"delivered": 1, "duplicate": 1}
