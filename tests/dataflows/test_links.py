import socket
import threading
from contextlib import ExitStack, suppress
from dataclasses import replace

import pytest

from headrace.core import RunAborted
from headrace.dataflows import Job, restarts, run
from headrace.dataflows.crew import Crew
from tests.support.project import wait_for


def test_workers_read_nothing_over_a_link_that_another_process_holds(project, monkeypatch):
    """The second worker reaches the first through this process, which passes all on faithfully."""
    assign = Crew.assign

    def carry(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)

    def relay(address):
        near = stack.enter_context(middle.accept()[0])
        host, port = address.split(":")
        far = wait_for(lambda: connected(host, int(port)))
        threading.Thread(target=carry, args=[far, near], daemon=True).start()
        carry(near, far)

    def connected(*address):
        with suppress(ConnectionRefusedError):
            return stack.enter_context(socket.create_connection(address))

    def detoured(crew, tasks):
        first, second = tasks[0].addresses
        threading.Thread(target=relay, args=[first], daemon=True).start()
        addresses = [f"127.0.0.1:{middle.getsockname()[1]}", second]
        assign(crew, [tasks[0], replace(tasks[1], addresses=addresses)])

    monkeypatch.setattr(Crew, "assign", detoured)
    monkeypatch.setattr(restarts, "MOST_WITHOUT_PROGRESS", 1)
    project.job().write({"n": n} for n in range(10))
    with ExitStack() as stack:
        middle = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        with pytest.raises(RunAborted, match="another process has connected"):
            run(Job.from_yaml(project.file), workers=2)
    assert not project.read()
    monkeypatch.undo()
    assert project.run("--workers", 3) == {"delivered": 10}
