"""Run every contender on one broker and one workload, check their output and print the ratios.

Exits with 1 if a contender fails or its output is wrong. A missed target is only reported.
"""

import argparse
import os
import signal
import sys
import time
import uuid
from pathlib import Path

from benchmarks import chart
from benchmarks.agreement import Disagreement
from benchmarks.cluster import BROKER_SETTINGS, Cluster
from benchmarks.contender import Contender
from benchmarks.lineup import CHARTED, CONTENDERS, TARGETS
from benchmarks.measure import Bench, Result, TrialError
from benchmarks.report import median, render
from benchmarks.workload import CORPUS, Workload
from devtools.kafka import LaunchError, broker


def main() -> None:
    options = _parse_arguments()
    if sys.platform != "linux":
        sys.exit("The benchmark reads CPU time and memory from /proc, so it needs Linux.")
    if not CORPUS.exists():
        sys.exit(f"The workload is derived from a corpus of arXiv listings. Put it at {CORPUS}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    workload = Workload(options.warm_up, options.documents)
    with broker(BROKER_SETTINGS) as address:
        cluster = Cluster(address)
        bench = Bench(cluster, workload, f"bench-{uuid.uuid4().hex[:8]}", options.time_limit)
        try:
            _say(f"Sending {workload.size:,} documents to {address}")
            cluster.create_topics(bench.source)
            sent = cluster.feed(bench.source, workload.records())
            results = _run_rounds(bench, options.only, options.rounds, options.pause)
        finally:
            cluster.delete_topics(containing=bench.source)
    print(
        f"\n{options.documents:,} documents of {sent / workload.size:,.0f} bytes after a warm-up of"
        f" {workload.warm_up:,}, on {len(os.sched_getaffinity(0))} cores.\n"
        f"Of them all, {workload.distinct:,} are distinct and {len(workload.invalid):,} invalid."
        " Every output below was checked.\n"
    )
    print(render(results, TARGETS))
    if options.chart:
        rates = {label: median(results[n]).rate for n, label in CHARTED.items() if n in results}
        options.chart.write_text(chart.bars("Documents a second, Kafka to Kafka", rates))
    if failed := [each.name for each in options.only if each.name not in results]:
        sys.exit(f"\nFailed: {', '.join(failed)}")


def _run_rounds(
    bench: Bench, contenders: list[Contender], rounds: int, pause: int
) -> dict[str, list[Result]]:
    """Take turns, so that a slow spell of the machine is shared. One failure disqualifies."""
    results: dict[str, list[Result]] = {contender.name: [] for contender in contenders}
    for number in range(1, rounds + 1):
        for contender in contenders:
            if contender.name not in results:
                continue
            _say(f"Round {number} of {rounds}: {contender.name}")
            # A virtual machine writes several times faster to memory that was only just freed,
            # so without a pause each contender would gain from the deletion of the last's topics.
            if number > 1 or contender is not contenders[0]:
                time.sleep(pause)
            try:
                result = bench.measure(contender)
            except (Disagreement, LaunchError, TrialError) as error:
                _say(f"  {contender.name} failed: {error}")
                del results[contender.name]
            else:
                _say(f"  {result.rate:,.0f} documents a second")
                results[contender.name].append(result)
    return results


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    names = ", ".join(contender.name for contender in CONTENDERS)
    add("--only", type=_contenders, default=CONTENDERS, metavar="NAME,...", help=f"from {names}")
    add("--chart", type=Path, metavar="FILE", help="also draw the rates, in SVG")
    for flag, default, meaning in (
        ("--documents", 1_000_000, "documents to time"),
        ("--warm-up", 300_000, "documents before those"),
        ("--rounds", 1, "runs of each contender"),
        ("--pause", 20, "seconds between runs"),
        ("--time-limit", 240, "seconds after which a run is cut off"),
    ):
        add(flag, type=_positive, default=default, metavar="N", help=f"{meaning} ({default:,})")
    return parser.parse_args()


def _contenders(names: str) -> list[Contender]:
    known = {contender.name: contender for contender in CONTENDERS}
    try:
        return [known[name] for name in dict.fromkeys(names.split(","))]
    except KeyError as error:
        raise argparse.ArgumentTypeError(f"{error} is not one of {', '.join(known)}") from None


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _say(line: str) -> None:
    print(line, file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except LaunchError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
