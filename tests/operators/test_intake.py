from contextlib import nullcontext
from dataclasses import replace

import pytest

from headrace.connectors.source import Reader
from headrace.core.batch import Batch
from headrace.operators.intake import Intake, Pace


class Scripted(Reader):
    def __init__(self, sizes):
        self.sizes = iter(sizes)

    def read(self):
        if not (size := next(self.sizes, None)):
            return None if size is None else []
        return [Batch(split="s", topic="s", end=0, mark=0, values=[b"{}"] * size)]

    def close(self):
        pass


def opened(workers, sizes):
    pace = Pace.of(workers, 0.1)
    pace = replace(pace, most_records=10, reading=pace.reading and 60)
    intake = Intake(0, pace, lambda: Scripted(sizes), lambda: False, lambda: False, nullcontext)
    partition = intake.build_part("read", "0", None)
    assert partition.next_batch() == [None]
    partition.snapshot()
    return partition


def turn(partition):
    return [batch and len(batch.values) for batch in partition.next_batch()]


def test_a_worker_whose_epochs_end_at_once_still_reads():
    partition = opened(1, [1, 2])
    assert turn(partition) == [None, 1]
    partition.snapshot()
    assert turn(partition) == [None, 2]


def test_reading_stops_at_the_budget_until_the_epoch_ends():
    partition = opened(1, [6, 6, 3])
    assert [turn(partition) for _ in range(3)] == [[None, 6], [6], []]
    partition.snapshot()
    assert turn(partition) == [None, 3]


def test_one_of_several_workers_reads_its_budget_in_a_turn_and_rests_once_it_has_caught_up():
    partition = opened(2, [6, 6, 3, 0, 1])
    assert (turn(partition), partition.next_awake()) == ([None, 6, 6], None)
    partition.snapshot()
    assert turn(partition) == [None, 3]
    assert partition.next_awake()
    partition.snapshot()
    assert turn(partition) == [None, 1]
    with pytest.raises(StopIteration):
        partition.next_batch()
