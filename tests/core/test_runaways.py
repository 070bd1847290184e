import threading

from headrace.core import Document, Pipeline
from headrace.core.task import Task


def test_a_call_that_computes_past_its_timeout_is_ended():
    ended, give_up = threading.Event(), threading.Event()

    def spin(doc):
        try:
            while not give_up.is_set():
                pass
        finally:
            ended.set()

    step = {"call": spin, "timeout": 0.05, "retry": {"attempts": 1}}
    with Pipeline(step).open() as runner:
        runner.start([task := Task(Document({}), lambda: Document({}))])
        assert runner.wait(task).error.type == "TimeoutError"
        was_ended = ended.wait(30)
        give_up.set()
    assert was_ended
