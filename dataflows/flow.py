"""One worker's dataflow: read, fingerprint, exchange by shard, lane."""

from itertools import zip_longest

import bytewax.operators as op
from bytewax.dataflow import Dataflow
from bytewax.outputs import DynamicSink, StatelessSinkPartition

from headrace.connectors.source import Reader
from headrace.core.batch import Batch
from headrace.dataflows.assembly import open_lane
from headrace.dataflows.control import Control
from headrace.dataflows.job import Job
from headrace.dataflows.messages import Assignment
from headrace.dataflows.reading import open_reader
from headrace.operators.decoding import Decoding
from headrace.operators.fingerprinter import Fingerprinter
from headrace.operators.intake import Intake, Pace
from headrace.operators.lane_keys import lane_keys
from headrace.operators.lane_logic import LaneLogic, Parcel


def build(job: Job, task: Assignment, control: Control, pace: Pace) -> Dataflow:
    context, ledger = job.connect()
    workers = len(task.addresses)
    keys = lane_keys(workers)
    fingerprinter = Fingerprinter(job.dedup, context.max_record_bytes)

    def deal(batch: Batch | None) -> list[tuple[str, Parcel]]:
        with control.reporting():
            parts = fingerprinter.deal(batch, workers) if batch and workers > 1 else [batch]
        return [(keys[lane], (lane, part)) for lane, part in zip_longest(range(workers), parts)]

    def make_lane(_: None) -> LaneLogic:
        lane = open_lane(job, context, ledger, task, control)
        return LaneLogic(task.worker, lane, fingerprinter, control.reporting)

    def reader() -> Reader:
        control.is_linked = True  # bytewax builds nothing before that.
        raw, decode = open_reader(job, context, task), job.source.decoder(context)
        return Decoding(raw, decode) if decode else raw

    flow = Dataflow("headrace")
    batches = op.input(
        "read",
        flow,
        Intake(task.worker, pace, reader, control.stopping, control.is_paused, control.reporting),
    )
    lanes = op.stateful_batch("lane", op.flat_map("fingerprint", batches, deal), make_lane)
    # Without an output, sources would not wait for the lanes at an epoch's end.
    op.output("end", lanes, _Nowhere())
    return flow


class _Nowhere(DynamicSink[object], StatelessSinkPartition[object]):
    def build(self, step_id: str, worker_index: int, worker_count: int) -> "_Nowhere":
        return self

    def write_batch(self, items: list[object]) -> None:
        """Lanes write for themselves, inside their commits."""
