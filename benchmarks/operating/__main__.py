"""Latency, a second worker, restarts and a job at rest, on one broker."""

import argparse
import signal
import uuid

from benchmarks.cluster import BROKER_SETTINGS, Cluster
from benchmarks.operating import idle, latency, restart, scaling
from devtools.kafka import broker

_PARTS = ["latency", "scaling", "restart", "idle"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.operating", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=_PARTS, default=_PARTS)
    add("--rate", type=int, default=30_000, help="for latency: half of Kafka Streams' peak")
    add("--millions", type=int, default=50, help="fingerprints that Headrace remembers")
    add("--peer-millions", type=int, default=10, help="fingerprints that Kafka Streams restores")
    add("--rounds", type=int, default=3, help="of scaling and of restarts")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with broker(BROKER_SETTINGS) as address:
        cluster, name = Cluster(address), f"bench-{uuid.uuid4().hex[:8]}"
        reports = {
            "latency": lambda: latency.report(cluster, name, options.rate),
            "scaling": lambda: scaling.report(cluster, name, options.rounds),
            "restart": lambda: restart.report(
                cluster, name, options.millions, options.peer_millions, options.rounds
            ),
            "idle": lambda: idle.report(cluster, name),
        }
        for part in options.only:
            try:
                print(reports[part](), end="\n\n", flush=True)
            finally:
                cluster.delete_topics(containing=name)


if __name__ == "__main__":
    main()
