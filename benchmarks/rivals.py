"""The peers as contenders: how each is installed and started, and its settings.

The settings are the fastest found on two cores. To try others, pass them to a constructor.
"""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.contender import COMMIT_INTERVAL_MS, Contender, Trial
from benchmarks.workload import PARTITIONS
from devtools.kafka.cache import cached
from devtools.kafka.java import java, resolve_jars, run
from devtools.kafka.process import LOOPBACK, free_ports

_PEERS = Path(__file__).with_name("peers")

# glibc otherwise returns each freed batch to the system, and faults it in again for the next.
_MALLOC = (f"MALLOC_TRIM_THRESHOLD_={1 << 30}", f"MALLOC_MMAP_THRESHOLD_={32 << 20}")
_LIBRDKAFKA_CONSUMER = {
    # The default idles for a second whenever the prefetch queue has filled.
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 10,
    "enable.metrics.push": False,
}
_LIBRDKAFKA_PRODUCER = {"linger.ms": 20, "socket.nagle.disable": True, "enable.metrics.push": False}


@dataclass
class KafkaStreams(Contender):
    """exactly_once_v2, repartitioned by hash into a RocksDB store with a changelog."""

    name = "kafka-streams"
    jvm: tuple[str, ...] = ("-Xms1g", "-Xmx1g", "-XX:+UseParallelGC")
    settings: dict[str, Any] = field(
        default_factory=lambda: {
            "num.stream.threads": 2,
            "producer.batch.size": 512 << 10,
            "producer.linger.ms": 100,
            "producer.buffer.memory": 128 << 20,
            "producer.send.buffer.bytes": -1,
            "consumer.receive.buffer.bytes": -1,
            "consumer.fetch.max.wait.ms": 20,
            "rocksdb.config.setter": "Dedup$Tuning",
        }
    )

    def commands(self, trial: Trial) -> list[list[str]]:
        settings = {
            "application.id": trial.name,
            "bootstrap.servers": trial.brokers,
            "state.dir": trial.folder / "state",
            "processing.guarantee": "exactly_once_v2",
            "commit.interval.ms": COMMIT_INTERVAL_MS,
            "enable.metrics.push": "false",
            **self.settings,
        }
        # RocksDB unpacks its native library into the temporary folder.
        jvm = [*self.jvm, f"-Djava.io.tmpdir={trial.folder}"]
        topics = [trial.source, trial.destination, trial.dead_letters]
        pairs = [f"{key}={value}" for key, value in settings.items()]
        return [[java(), *jvm, "-cp", _streams_classpath(), "Dedup", *topics, *pairs]]


@dataclass
class PythonPeer(Contender):
    processes: int = 2
    consumer: dict[str, Any] = field(default_factory=dict)
    producer: dict[str, Any] = field(default_factory=dict)

    def _commands(self, python: str, module: str, trial: Trial, **extra: Any) -> list[list[str]]:
        """One command for each process, with a `peers.common.Setup` as its argument."""
        setup = {
            "name": trial.name,
            "brokers": trial.brokers,
            "source": trial.source,
            "destination": trial.destination,
            "dead_letters": trial.dead_letters,
            "folder": str(trial.folder),
            "commit_seconds": COMMIT_INTERVAL_MS / 1000,
            "consumer": _LIBRDKAFKA_CONSUMER | self.consumer,
            "producer": _LIBRDKAFKA_PRODUCER | self.producer,
            "processes": self.processes,
            "extra": extra,
        }
        start = ["env", *_MALLOC, python, "-m", module]
        return [[*start, json.dumps(setup | {"index": index})] for index in range(self.processes)]


@dataclass
class QuixStreams(PythonPeer):
    """Exactly-once, grouped by hash into a RocksDB store with a changelog."""

    name = "quix-streams"

    def commands(self, trial: Trial) -> list[list[str]]:
        return self._commands(_peers_python(), "benchmarks.peers.quix_streams", trial)


@dataclass
class PlainBytewax(PythonPeer):
    """Its own connectors, a state key for each hash, recovery on. At least once."""

    name = "bytewax"
    # Large batches also stretch its epochs past the commit interval, which is in its favour.
    batch_size: int = 20_000
    # Its sink flushes after every batch, so lingering only waits.
    producer: dict[str, Any] = field(default_factory=lambda: {"linger.ms": 1})

    def prepare(self, trial: Trial) -> None:
        run([_peers_python(), "-m", "bytewax.recovery", str(trial.folder), str(self.processes)])

    def commands(self, trial: Trial) -> list[list[str]]:
        addresses = [f"{LOOPBACK}:{port}" for port in free_ports(self.processes)]
        return self._commands(
            _peers_python(),
            "benchmarks.peers.plain_bytewax",
            trial,
            addresses=addresses,
            batch_size=self.batch_size,
        )


@dataclass
class CopyLoop(PythonPeer):
    """The limit for Python: no decoding, state or transactions, on Headrace's own client."""

    name = "copy-loop"
    copies = True
    batch_size: int = 2000
    consumer: dict[str, Any] = field(
        default_factory=lambda: {
            "max.partition.fetch.bytes": 4 << 20,
            "queued.max.messages.kbytes": 16 << 10,
        }
    )
    producer: dict[str, Any] = field(default_factory=lambda: {"acks": 1})

    def commands(self, trial: Trial) -> list[list[str]]:
        return self._commands(
            sys.executable,
            "benchmarks.peers.copy_loop",
            trial,
            partitions=PARTITIONS,
            batch_size=self.batch_size,
        )


def _peers_python() -> str:
    requirements = _PEERS / "requirements.txt"

    def build(folder: Path) -> None:
        print("Installing the Python peers (once)...", file=sys.stderr)
        run([sys.executable, "-m", "venv", str(folder)])
        run([str(folder / "bin" / "pip"), "install", "--requirement", str(requirements)])

    recipe = requirements.read_bytes() + sys.version.encode()
    return str(cached("peers", recipe, build) / "bin" / "python")


def _streams_classpath() -> str:
    source = _PEERS / "streams" / "Dedup.java"
    jars = str(resolve_jars("streams", source.with_name("pom.xml")) / "*")

    def build(folder: Path) -> None:
        javac = Path(java()).resolve().with_name("javac")
        run([str(javac), "--release", "17", "-cp", jars, "-d", str(folder), str(source)])

    return f"{cached('streams-classes', source.read_bytes() + jars.encode(), build)}:{jars}"
