import signal
import threading
import time

import psutil

from headrace.dataflows import attempt, run
from tests.support.lanes import make_job
from tests.support.project import wait_for

POISONS = """
    import ctypes, re, subprocess, sys
    def strike(how):
        if how == "exit":
            os._exit(3)
        if how == "segfault":
            ctypes.string_at(0)
        if how == "kill":
            os.kill(os.getpid(), 9)
        if how == "sleep":
            time.sleep(1000)
        if how == "regex":
            re.match("(a+)+$", "a" * 60 + "!")
        hoard = []
        while how == "memory":
            hoard.append(b"x" * 5_000_000)
            time.sleep(0.001)
    def step(doc):
        strike(doc.data.get("how"))
"""
ASYNC = """
    async def step(doc):
        await asyncio.sleep(0.002)
        strike(doc.data.get("how"))
"""


def poisoned(project, poisons, count=300):
    project.write({"n": n, "how": poisons.get(n)} for n in range(count))
    return [n for n in range(count) if n not in poisons]


def delivered(project):
    return sorted(doc["n"] for doc in project.read())


def test_each_kind_of_poison_is_dead_lettered_with_its_reason(project):
    kinds = {"exit": "WorkerExited", "segfault": "WorkerCrashed", "kill": "WorkerKilled"}
    kinds |= {"regex": "StepHung", "memory": "OutOfMemory"}
    good = poisoned(project, dict(zip(range(0, 300, 60), kinds, strict=True)))
    project.step(POISONS).job(hang_timeout="2s", max_memory="400MB")
    assert project.run() == {"delivered": len(good), "dead_lettered": 5}
    assert delivered(project) == good
    errors = [letter["error"] for letter in project.letters()]
    assert [(error["type"], error["step"]) for error in errors] == [
        (kind, "step") for kind in kinds.values()
    ]
    assert "status 3" in errors[0]["message"]
    assert all("in strike" in errors[n]["stack"] for n in (1, 3, 4))


def test_poison_is_told_from_its_neighbours_in_steps_that_overlap(project):
    good = poisoned(project, {100: "segfault", 103: "exit"})
    project.step(POISONS + ASYNC, concurrency=16)
    assert project.run("--workers", 2) == {"delivered": len(good), "dead_lettered": 2}
    assert delivered(project) == good


def test_a_call_that_outlasts_its_timeout_fails_alone(project):
    good = poisoned(project, {7: "sleep"}, count=30)
    project.step(POISONS, timeout="1s", retry={"attempts": 2, "delay": 0})
    assert project.run() == {"delivered": len(good), "dead_lettered": 1}
    assert project.letters()[0]["error"]["type"] == "TimeoutError"


def test_restarts_for_blocked_calls_let_their_record_run_out_of_attempts(project, monkeypatch):
    monkeypatch.setattr(attempt, "_ABANDONED_SECONDS", 0)
    project.write([{"n": 1}])
    step = {"call": lambda doc: time.sleep(600), "timeout": 0.4, "retry": {"delay": 0}}
    give_up = threading.Timer(60, (stop := threading.Event()).set)
    give_up.start()
    summary = run(make_job(project.folder, None, steps=[step]), stop=stop)
    give_up.cancel()
    assert summary.counts.dead_lettered == 1


def test_copies_of_a_poison_record_kill_no_more_workers(project):
    project.write([{"how": "exit"}] * 50 + [{"n": 1}])
    said = project.step(POISONS).headrace("run", project.file).stderr
    assert (said.count("Restarting"), len(project.letters())) == (2, 50)


def test_a_single_death_condemns_no_record(project):
    project.write({"n": n} for n in range(100))
    source = """
        def step(doc):
            if doc.data["n"] == 50 and not os.path.exists("died"):
                pathlib.Path("died").touch()
                os.abort()
    """
    assert project.step(source).run() == {"delivered": 100}


def test_poison_that_takes_the_supervisor_too_is_found_over_several_runs(project):
    project.write({"n": n} for n in range(20))
    project.step("def step(doc): doc.data['n'] == 9 and os.killpg(0, 9)")
    for _ in range(3):
        process = project.start()
        process.communicate(timeout=60)
        assert process.returncode == -signal.SIGKILL
    project.run()
    assert (len(project.read()), [letter["line"] for letter in project.letters()]) == (19, [10])


def test_restarts_that_make_no_progress_end_the_run(project):
    project.write([{"n": 1}])
    source = """
        import ctypes
        class step:
            def __init__(self): ctypes.string_at(0)
            def __call__(self, doc): pass
    """
    said = project.step(source).fails()
    assert "5 starts in a row made no progress" in said
    assert 'steps.py", line 6 in __init__' in said
    assert not project.letters()


def test_nothing_that_a_step_started_outlives_the_run(project):
    project.write([{"n": 1}])
    source = """
        import subprocess
        def step(doc):
            with open("children", "a") as file:
                print(subprocess.Popen(["sleep", "100"]).pid, file=file)
            os._exit(1)
    """
    assert project.step(source).run() == {"dead_lettered": 1}
    for pid in map(int, (project.folder / "children").read_text().split()):
        wait_for(lambda pid=pid: not is_running(pid))


def test_a_worker_stuck_in_c_code_dies_with_its_supervisor(project):
    poisoned(project, {0: "regex"})
    process = project.step(POISONS).start()
    wait_for(lambda: any(any(f.read_bytes()) for f in project.state.glob("*/workers/*.trail")))
    (worker,) = psutil.Process(process.pid).children()
    process.kill()
    process.communicate()
    wait_for(lambda: not is_running(worker.pid))


def test_an_outage_is_a_pause_and_not_a_hang(project):
    project.write({"n": n} for n in range(500))
    source = """
        def step(doc):
            if not os.path.exists("up"):
                raise ConnectionError("the service is away")
    """
    process = project.step(source).job(hang_timeout="2s").start("--workers", 2)
    wait_for(lambda: "Paused by step step: ConnectionError" in process.log.read_text())
    assert "Paused by step step" in project.headrace("status", project.file).stdout
    report = project.finish(process)
    assert (report["read"], report["complete"]) == (0, False)
    assert report["pending"] == project.status()["pending"] > 0

    process = project.start()
    wait_for(lambda: "Paused by" in process.log.read_text())
    (project.folder / "up").touch()
    assert project.finish(process, sign=None)["delivered"] == 500
    assert "Restarting" not in process.log.read_text()


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
