"""A worker process: `python -m headrace.dataflows.worker LINE LOCK`, started by the supervisor."""

import ctypes
import os
import signal
import sys
import time
from datetime import timedelta
from multiprocessing.connection import Connection

_PR_SET_PDEATHSIG = 1


def main() -> None:
    if sys.platform == "linux":
        # A worker that hangs in C code could not notice that its supervisor has gone.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # What a step starts must not keep the job's lock, should it outlive the job.
    lock = os.fdopen(int(sys.argv[2]), "ab")
    os.set_inheritable(lock.fileno(), False)
    os.register_at_fork(after_in_child=lock.close)
    # Until there is something to drain, the supervisor answers signals for the whole group.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None)

    from bytewax.run import cli_main

    from headrace.core import logs, secrets
    from headrace.dataflows import flow
    from headrace.dataflows.control import Control
    from headrace.dataflows.messages import READY, Assignment, Briefing, LinkLost
    from headrace.dataflows.remains import Remains
    from headrace.operators.intake import Pace
    from headrace.operators.standalone.worker import start_with

    line = Connection(int(sys.argv[1]))
    try:
        line.send(READY)
        sys.path[:] = line.recv()
        briefing: Briefing = line.recv()
        task: Assignment = line.recv()
    except (EOFError, ConnectionError):
        return
    secrets.known.update(briefing.secrets)
    logs.start(briefing.log_level)
    control = Control(line, task.is_paused)
    with control.reporting():
        control.trail = Remains(briefing.job, task.worker).keep()
    with control.reporting(LinkLost):
        several = len(task.addresses) > 1
        pace = Pace.of(len(task.addresses), briefing.job.commit_interval)
        # Each worker dials those before it, and loses a second if one is not listening yet.
        time.sleep(0.03 * task.worker)
        dataflow = flow.build(briefing.job, task, control, pace)
        if several:
            start_with("links", dataflow, lambda _: control.prove_links(task.addresses))
        cli_main(
            dataflow,
            process_id=task.worker if several else None,
            addresses=task.addresses if several else None,
            epoch_interval=timedelta(seconds=pace.epoch),
        )
    control.finish()


if __name__ == "__main__":
    main()
