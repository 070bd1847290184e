import csv
import json
import os
import pty
import re
import subprocess
from contextlib import suppress

from tests.support.project import HEADRACE, counts

RECORDS = [{"id": 1}, {"id": 1}, {"id": "é"}, b"broken"]


def test_the_summary_and_the_timings(project):
    project.write(RECORDS)
    project.step("def step(doc): pass")
    printed = project.headrace("run", "job.yaml", "--timings", "--timings-csv", "t.csv").stdout
    assert "read 4 delivered 2 duplicate 1 filtered 0 dead-lettered 1" in " ".join(printed.split())
    assert "Dead letters are in job.dead-letters.jsonl" in printed
    assert [line.split()[:2] for line in printed.splitlines()[-2:]] == [
        ["step", "2"],
        ["total", "2"],
    ]
    rows = csv.DictReader((project.folder / "t.csv").read_text().splitlines())
    assert [row["key"] for row in rows] == ["step", "total"]


def test_json_is_alone_on_standard_output_whatever_steps_print(project):
    project.write(RECORDS)
    project.step("print('importing')\ndef step(doc): print('stepping')")
    done = project.headrace("run", "job.yaml", "--json")
    assert counts(json.loads(done.stdout))["delivered"] == 2
    assert "importing" in done.stderr
    assert "stepping" in done.stderr


def test_a_terminal_gets_a_progress_bar(project):
    project.write({"n": n, "text": "x" * 2000} for n in range(1500))
    project.step("def step(doc): time.sleep(0.001)")
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "120"}
    command = [HEADRACE, "run", project.file]
    with subprocess.Popen(command, stderr=terminal, stdout=subprocess.DEVNULL, env=environment):
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert all(part in shown.decode() for part in ("━", "%", "delivered"))


def test_help_loads_none_of_the_heavy_libraries(project):
    environment = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    done = project.headrace("dlq", "redrive", "--help", env=environment)
    assert "--since TIME" in done.stdout
    assert "typer" in done.stderr
    assert not re.findall(r"\| +(numpy|pydantic|confluent_kafka|bytewax)$", done.stderr, re.M)


def test_a_bad_command_or_job_file_exits_with_2(project):
    assert "No such file" in project.headrace("run", "nothing.yaml", status=2).stderr
    assert "1 to 64 workers" in project.job().fails("--workers", 0, status=2)
    assert "HOST:PORT" in project.fails("--http", "nowhere", status=2)
    project.job(kafka={"brokers": "127.0.0.1:1", "config": {"no.such": 1}})
    project.job(destinations=[{"type": "kafka", "topic": "t"}])
    assert 'No such configuration property: "no.such"' in project.fails(status=2)


def test_check_and_status_change_nothing(project, kafka):
    kafka.create(kafka.source, 2)
    kafka.send(RECORDS)
    project.job(**kafka.job())

    assert "2 partition(s) with 4 offsets to read" in project.headrace("check", "job.yaml").stdout
    status = project.status()
    assert (status["read"], status["lag"], status["checkpoint_age_seconds"]) == (0, 4, None)
    assert [topic for topic in kafka.topics() if kafka.name in topic] == [kafka.source]
    assert list(project.folder.iterdir()) == [project.file]


def test_status_covers_the_jobs_whole_life(project):
    project.write(RECORDS)
    project.job().run()
    project.write(RECORDS, append=True)
    assert project.status()["lag"] == (project.folder / "in.jsonl").stat().st_size / 2
    project.run("--workers", 2)

    status = project.status()
    assert counts(status) == {"delivered": 2, "duplicate": 4, "dead_lettered": 2}
    assert status["positions"] == [{"name": "in.jsonl", "position": 9, "lag": 0, "lost": 0}]
    assert "last checkpoint 0:00:" in project.headrace("status", "job.yaml").stdout


def test_reset_asks_first_and_keeps_the_old_output(project):
    project.write(RECORDS)
    first = project.job(source={"type": "file", "path": "*.jsonl*"}).run()

    assert "will:" in project.headrace("reset", "job.yaml", status=1).stderr
    assert project.run() == {}
    project.headrace("reset", "job.yaml", input="y\n")
    assert project.status()["read"] == 0
    assert project.run() == first
    assert project.read("out.jsonl.before-reset-*") == project.read()


def test_reset_is_the_way_out_of_a_damaged_ledger(project):
    project.write(RECORDS)
    first = project.job().run()
    (project.state / "job/ledger.sqlite").write_bytes(b"no database" * 1000)

    assert "was damaged" in project.headrace("reset", "job.yaml", "--yes").stdout
    assert project.run() == first
    [kept] = project.state.glob("job/ledger.sqlite.damaged-*[0-9]")
    assert kept.read_bytes().startswith(b"no database")


def test_reset_of_a_kafka_job_allows_new_settings(project, kafka):
    kafka.create(kafka.source)
    kafka.send(RECORDS)
    project.job(**kafka.job()).run()
    project.job(dedup={"fields": ["id"]}).headrace("reset", "job.yaml", "--yes")
    assert (
        project.run()
        == counts(project.status())
        == {"delivered": 2, "duplicate": 1, "dead_lettered": 1}
    )


def test_send_passes_lines_on_as_they_are_and_names_those_it_cannot(project, kafka):
    project.write([*RECORDS, {"id": 2, "text": "x" * 2_000_000}])
    where = ("--topic", kafka.source, "--brokers", kafka.brokers)

    assert (
        "no input file" in project.headrace("send", "in.jsonl", "x.jsonl", *where, status=1).stderr
    )
    done = project.headrace("send", "in.jsonl", *where, "--key", "id", status=1)

    assert "Sent 4 records" in done.stdout
    assert "in.jsonl:5: over the limit" in done.stderr
    lines = (project.folder / "in.jsonl").read_bytes().splitlines()
    assert [(m.key(), m.value()) for m in kafka.messages(kafka.source)] == list(
        zip([b"1", b"1", "é".encode(), None], lines, strict=False)
    )
