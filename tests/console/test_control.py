import re
import signal
import socket
import stat
import subprocess
import sys

import pytest

from headrace.console import control, watch
from headrace.console.monitor import Monitor
from headrace.core.errors import StateError
from headrace.dataflows import Job
from headrace.dataflows.tracker import Tracker
from tests.console.served import TOKEN, Caller
from tests.support.project import HEADRACE, wait_for


@pytest.mark.parametrize("folder", ["state", "deep/" * 40])
def test_a_run_obeys_its_owner_on_its_socket(project, folder):
    job, tracker = Job.from_yaml(project.job(state_dir=folder).file), Tracker()
    with control.offering(job, tracker):
        (path,) = job.state_folder.iterdir()
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert control.ask(job.state_folder, "pause").is_paused
        # A second run comes and goes, as one does that is refused the lock.
        with control.offering(job, Tracker()):
            pass
        assert control.ask(job.state_folder, "look").is_paused
        assert not control.ask(job.state_folder, "resume").is_paused
    assert not path.exists()
    assert control.ask(job.state_folder, "look") is None


def test_a_host_that_follows_does_not_pretend_to_pause(project):
    source = {"type": "kafka", "topics": ["in"]}
    job = Job.from_yaml(project.job(kafka={"brokers": "127.0.0.1:1"}, source=source).file)
    (tracker := Tracker()).is_following = True
    with pytest.raises(StateError, match="another host leads"):
        control.require(control.obey(Monitor(job, tracker), "pause"), job)
    assert not tracker.is_paused


def test_a_frozen_run_is_told_from_a_killed_one(project, monkeypatch):
    monkeypatch.setattr(control, "PATIENCE_SECONDS", 0.05)
    monkeypatch.chdir(project.folder)
    job = Job.from_yaml(project.job(state_dir=".").file)
    with socket.socket(socket.AF_UNIX) as frozen:
        frozen.bind("run-1.sock")
        frozen.listen()
        with pytest.raises(StateError, match="has not answered"):
            control.ask(job.state_folder, "look")
    assert control.ask(job.state_folder, "look") is None
    with control.offering(job, Tracker()):
        assert not (project.folder / "run-1.sock").exists()


def test_the_socket_does_not_cost_a_run_the_web_server():
    program = "import sys, headrace.console.control; sys.exit('aiohttp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_the_commands_follow_pause_and_resume_a_run_in_another_process(project, kafka, monkeypatch):
    monkeypatch.setenv("HEADRACE_TOKEN", TOKEN)
    kafka.create(kafka.source)
    kafka.send({"n": n} for n in range(10))
    run = project.job(**kafka.job()).start()
    command = [HEADRACE, "console", project.file, "--http", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            console = Caller(re.search(r"http://\S+", server.stderr.readline())[0])
            job = console.api()["jobs"][0]["id"]
            found = console.when(
                f"/{job}", lambda j: j["is_live"] and j["totals"] and j["lag"] == 0
            )
            assert (found["name"], found["totals"]["delivered"]) == (kafka.name, 10)

            assert "is paused" in project.headrace("pause", project.file).stdout
            console.titled(job, "Paused")
            wait_for(lambda: "Paused on request" in run.log.read_text())
            console.api(f"/{job}/resume", {})
            kafka.send([{"n": 10}])
            console.when(f"/{job}", lambda found: found["totals"]["read"] == 11)

            assert project.finish(run)["read"] == 11
            assert console.titled(job, "Stopped")["totals"]["read"] == 11
        finally:
            server.send_signal(signal.SIGTERM)
    assert server.returncode == 0


def test_a_run_on_another_host_shows_in_its_ledger(project, kafka, serve, monkeypatch):
    monkeypatch.setattr(watch, "_WATCHED_SECONDS", 0.1)
    kafka.create(kafka.source)
    there = project.job(**kafka.job(), state_dir="here").file.rename(project.folder / "there.yaml")
    project.job(state_dir="there").start()
    console, numbers = serve(there), iter(range(10**6))

    def running():
        kafka.send([{"n": next(numbers)}])
        return (job := console.api("/there"))["rates"] and job["rates"]["read"] and job

    job = wait_for(running)
    assert (job["is_running"], job["is_live"]) == (True, False)
    assert "on another host" in job["verdict"]["summary"]
