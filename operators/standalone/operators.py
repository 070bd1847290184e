"""`deduplicate` and `process`, for users' own bytewax dataflows. Both are at-least-once."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import bytewax.operators as op
from bytewax.dataflow import Stream, operator

from headrace.core.errors import ConfigError
from headrace.core.identity import SHARDS
from headrace.core.pipeline import Pipeline
from headrace.operators.items import DedupLike, as_dedup
from headrace.operators.standalone.lane import Dealer, LaneOfItems, Worker
from headrace.operators.standalone.memory import Place
from headrace.operators.standalone.settle import Failed, Settled, settle
from headrace.operators.standalone.worker import PerWorker, start_with

LANES = 8


@dataclass(frozen=True)
class Outcomes:
    """Each item goes to exactly one of these. A stream that is not used is dropped."""

    delivered: Stream[Any]
    duplicates: Stream[Any]
    filtered: Stream[Any]
    failed: Stream[Failed]


@operator
def deduplicate(
    step_id: str,
    up: Stream[Any],
    dedup: DedupLike = True,
    state_dir: Path | str | None = None,
    lanes: int = LANES,
) -> Outcomes:
    """Pass on, unchanged, each item that is no copy of one passed on before.

    Items are dicts, Documents or JSON objects as text. `dedup` takes a job file's options.
    Fingerprints last across restarts only with both a `state_dir` and bytewax's recovery store.
    They go back with the sources after a crash, so a replayed item is never a copy of itself.

    An item that fails further down still hides its copies. Where that matters, use `process`.
    """
    if dedup is False:
        raise ConfigError(f"{step_id}: dedup cannot be off. Remove the operator instead.")
    return _outcomes(step_id, up, None, dedup, state_dir, lanes)


@operator
def process(
    step_id: str,
    up: Stream[Any],
    pipeline: Pipeline | Callable[..., Any],
    dedup: DedupLike = False,
    state_dir: Path | str | None = None,
    lanes: int = LANES,
) -> Outcomes:
    """Run items through a Pipeline, or one step, set up once for each worker.

    A Document comes out as Documents, and anything else as dicts. The worker waits for each batch,
    retries included. With `dedup`, as for `deduplicate`, an item is remembered only if the steps
    deliver it, so a failed or filtered first copy does not hide a second.
    """
    steps = pipeline if isinstance(pipeline, Pipeline) else Pipeline(pipeline)
    return _outcomes(step_id, up, steps, dedup, state_dir, lanes)


def _outcomes(
    step_id: str,
    up: Stream[Any],
    pipeline: Pipeline | None,
    dedup: DedupLike,
    state_dir: Path | str | None,
    lanes: int,
) -> Outcomes:
    def open_worker(stack: ExitStack, worker: int, count: int) -> Worker:
        # An ExitStack that is filled later, as lanes open, and closed with the rest.
        later = stack.enter_context(ExitStack())
        return Worker(later, None if pipeline is None else stack.enter_context(pipeline.open()))

    workers = PerWorker(open_worker)
    settled: Stream[Settled]
    if settings := as_dedup(dedup):
        if settings.near:
            raise ConfigError(f"{step_id}: dedup.near needs a job or a Guard. Remove it here.")
        if not 1 <= lanes <= SHARDS:
            raise ConfigError(f"{step_id}: lanes should be 1 to {SHARDS}")
        folder = None if state_dir is None else Path(state_dir).expanduser().absolute()
        place = Place(step_id, settings, folder, lanes)
        # Recovery goes by these step ids, so they must never change.
        dealer = Dealer(place)
        waking = start_with("wake", up.flow(), lambda worker: None if worker else dealer.deal([]))
        parcels = op.merge("parcels", waking, op.flat_map_batch("fingerprint", up, dealer.deal))
        keyed = op.stateful_batch("lanes", parcels, partial(LaneOfItems, place, workers))
        settled = op.key_rm("unkey", keyed)
    elif state_dir is not None:
        raise ConfigError(f"{step_id}: state_dir is for fingerprints. Give `dedup` too.")
    else:
        settled = op.flat_map_batch("steps", up, lambda items: [settle(items, workers.mine.runner)])
    op.output("workers", settled, workers)
    return Outcomes(
        op.flat_map("take_delivered", settled, lambda batch: batch.delivered),
        op.flat_map("take_duplicates", settled, lambda batch: batch.duplicates),
        op.flat_map("take_filtered", settled, lambda batch: batch.filtered),
        op.flat_map("take_failed", settled, lambda batch: batch.failed),
    )
