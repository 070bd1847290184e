"""The commands, each as a whole process beside a bare loop that does the same in the plainest way.

"Share" is the loop's time over the command's. "Once started" takes off each side's time on an
empty input. Exits with 1 if a command and its loop come to different counts.
"""

import argparse
import json
import os
import random
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import typer

from benchmarks.cluster import Cluster
from benchmarks.report import table
from benchmarks.usage import Usage
from devtools.kafka import broker
from headrace.cli.main import app

HEADRACE = str(Path(sys.executable).with_name("headrace"))
BARE = sys.executable, "-P", str(Path(__file__).with_name("peers") / "bare_commands.py")
PARTS = ("help", "file", "topic", "send", "seed", "status", "try")
# Unbuffered, the loops would pay for a system call with each line.
_ENVIRONMENT = os.environ | {"PYTHONUNBUFFERED": "", "PYTHONDONTWRITEBYTECODE": ""}

# One cause has a fixed message, one has numbers in it, and one quotes the record.
_STEPS = """
def fail(doc):
    number = int(doc.data["id"])
    if number % 3 == 0:
        raise KeyError("price")
    if number % 3 == 1:
        raise ValueError(f"the total of order {number} is {number * 7}, which is over the limit")
    raise LookupError(f"there is no such customer as {doc.data['title']!r}")

def count(doc):
    doc.data["words"] = len(doc.data["text"].split())
"""
_PYTHON = """
import sys
from headrace.dataflows import Job
from headrace.dataflows.repair.letters import letters, summary
job = Job.from_yaml(sys.argv[1])
print(f"{%s:,}")
"""


@dataclass
class _Timed:
    seconds: float
    peak_bytes: int
    said: str
    """The end of what it printed."""


Commands = tuple[Sequence[str], Sequence[str]]
"""Ours, and the bare loop."""


class _Bench:
    def __init__(self, folder: Path, connect: Callable[[], str], rounds: int) -> None:
        self.folder, self.brokers, self.rounds = folder, connect, rounds
        self.name = f"commands-{folder.name}"
        (folder / "steps.py").write_text(_STEPS)

    def time(self, command: Sequence[str]) -> _Timed:
        with (self.folder / "printed").open("w+b") as out:
            began = time.monotonic()
            process = subprocess.Popen(
                command, cwd=self.folder, stdout=out, stderr=out, env=_ENVIRONMENT
            )
            usage = Usage([process.pid])
            with open(os.pidfd_open(process.pid), "rb") as ended:
                while not select.select([ended], [], [], 0.25)[0]:
                    usage.cpu_seconds()
            seconds = time.monotonic() - began
            out.seek(max(out.seek(0, os.SEEK_END) - 2000, 0))
            said = out.read().decode(errors="replace")
        if process.wait():
            sys.exit(f"{' '.join(command)} failed:\n{said}")
        return _Timed(seconds, usage.peak_anonymous_bytes, said)

    def best(self, command: Sequence[str], rounds: int) -> _Timed:
        return min((self.time(command) for _ in range(rounds)), key=lambda timed: timed.seconds)

    def compare(
        self, name: str, full: Callable[[], Commands], empty: Sequence[float] = ()
    ) -> list[str]:
        rounds = [list(map(self.time, full())) for _ in range(self.rounds)]
        ours, bare = (min(each, key=lambda t: t.seconds) for each in zip(*rounds, strict=True))
        if (count := bare.said.split()[-1]) not in ours.said.split():
            sys.exit(f"{name}: the loop counted {count}, and the command said:\n{ours.said}")
        started = f"{(bare.seconds - empty[1]) / (ours.seconds - empty[0]):.0%}" if empty else ""
        times = f"{ours.seconds:.2f}", f"{bare.seconds:.2f}", f"{bare.seconds / ours.seconds:.0%}"
        return [name, count, *times, started, f"{ours.peak_bytes / 1e6:,.0f}"]

    def start_up(self, commands: Commands) -> list[float]:
        return [self.best(command, 3).seconds for command in commands]

    def documents(self, count: int) -> str:
        """A file of so many different ones, of about 350 bytes."""
        if not (path := self.folder / f"documents-{count}.jsonl").exists():
            dice = random.Random(0)
            words = ["".join(dice.choices(ascii_lowercase, k=6)) for _ in range(5000)]
            with path.open("w") as file:
                for number in range(count):
                    title, text = (" ".join(dice.choices(words, k=k)) for k in (3, 40))
                    print(json.dumps({"id": str(number), "title": title, "text": text}), file=file)
        return path.name

    def job(self, label: str, path: str, step: str, **more: Any) -> str:
        settings = {
            "name": f"{self.name}-{label}",
            "source": {"type": "file", "path": path},
            "steps": [{"type": "python", "call": f"steps:{step}"}],
            "destinations": [{"type": "file", "path": f"{label}.out.jsonl"}],
            "failure_ceiling": False,
        }
        (self.folder / f"{label}.yaml").write_text(json.dumps(settings | more))
        return f"{label}.yaml"


def _help(bench: _Bench) -> str:
    def names(command: Any, *above: str) -> Iterator[tuple[str, ...]]:
        yield above
        for name, below in getattr(command, "commands", {}).items():
            yield from names(below, *above, name)

    base = bench.best([sys.executable, "-c", "import typer"], 5).seconds
    times = {
        " ".join(["headrace", *name, "--help"]): bench.best([HEADRACE, *name, "--help"], 3).seconds
        for name in names(typer.main.get_command(app))
    }
    shown = dict.fromkeys(["headrace --help", max(times, key=times.__getitem__)])
    lines = (f"`{name}`: {times[name]:.3f} s, {times[name] / base:.1f}x" for name in shown)
    return f"`import typer`: {base:.3f} s. {'. Slowest of all, '.join(lines)}."


def _letters(bench: _Bench, where: str, count: int) -> Iterator[list[str]]:
    def failed(count: int) -> tuple[str, list[str]]:
        """A job that has made so many letters, and where they are."""
        label = f"{where}-{count}"
        home = [f"{bench.name}-{label}.dead-letters.jsonl"]
        more: dict[str, Any] = {}
        if where == "topic":
            home = [bench.brokers(), f"{bench.name}-{label}.dead-letters"]
            more = {"kafka": {"brokers": home[0]}}
            more["dead_letters"] = {"type": "kafka", "topic": home[1]}
        job = bench.job(label, bench.documents(count), "fail", **more)
        bench.time([HEADRACE, "run", job])
        return job, home

    def commands(job: str, home: list[str]) -> dict[str, Commands]:
        listing, grouping = [HEADRACE, "dlq", "list", job], [*BARE, "group", "", *home]
        python = sys.executable, "-c"
        return {
            "dlq list --summary": ([*listing, "--summary"], grouping),
            "dlq list --summary --error": (
                [*listing, "--summary", "--step", "fail", "--since", "1w", "--error", "limit"],
                [*BARE, "group", "limit", *home],
            ),
            "dlq list": (listing, [*BARE, "rows", *home]),
            "dlq export": ([HEADRACE, "dlq", "export", job], [*BARE, "export", *home]),
            "summary()": ([*python, _PYTHON % "summary(job).total", job], grouping),
            "letters()": ([*python, _PYTHON % "sum(1 for _ in letters(job))", job], grouping),
        }

    empty = bench.start_up(commands(*failed(1))["dlq list --summary"])
    for name in (every := commands(*failed(count))):
        yield bench.compare(f"{name}, {where}", partial(every.__getitem__, name), empty)


def _send(bench: _Bench, count: int) -> list[str]:
    Cluster(brokers := bench.brokers()).create_topics(topic := f"{bench.name}-{time.time_ns()}")

    def commands(count: int) -> Commands:
        path, options = bench.documents(count), ["--brokers", brokers, "--key", "id"]
        ours = [HEADRACE, "send", path, "--topic", topic, *options]
        return ours, [*BARE, "send", path, brokers, topic]

    return bench.compare("send --key", lambda: commands(count), bench.start_up(commands(1)))


def _seed(bench: _Bench, count: int) -> list[str]:
    def commands(count: int) -> Commands:
        path = bench.documents(count)
        job = bench.job(f"seed-{time.time_ns()}", path, "count")
        return [HEADRACE, "seed", job, path, "--yes"], [*BARE, "seed", path, "seeds"]

    return bench.compare("seed", lambda: commands(count), bench.start_up(commands(1)))


def _status(bench: _Bench) -> list[str]:
    label, brokers = f"status-{time.time_ns()}", bench.brokers()
    topic = f"{bench.name}-{label}.in"
    source = {"type": "kafka", "topics": [topic]}
    job = bench.job(label, "", "count", kafka={"brokers": brokers}, source=source)
    send = [HEADRACE, "send", bench.documents(1000), "--topic", topic, "--job", job]
    for command in (send, [HEADRACE, "run", job, "--drain"], send):
        bench.time(command)
    commands = [HEADRACE, "status", job], [*BARE, "lag", brokers, topic]
    return bench.compare("status", lambda: commands)


def _try(bench: _Bench, count: int) -> list[str]:
    def commands(count: int) -> Commands:
        path = bench.documents(count)
        return [HEADRACE, "try", bench.job("try", path, "count"), path], [*BARE, "trial", path]

    return bench.compare("try", lambda: commands(count), bench.start_up(commands(1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--letters", type=int, default=1_000_000)
    parser.add_argument("--records", type=int, default=1_000_000, help="to send, and to seed")
    parser.add_argument("--samples", type=int, default=20_000, help="to try")
    parser.add_argument("--rounds", type=int, default=1, help="of which the best counts")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the letters for reuse")
    given = parser.parse_args()
    with ExitStack() as stack:

        @cache
        def connect() -> str:
            brokers = stack.enter_context(broker())
            if not given.keep:
                stack.callback(Cluster(brokers).delete_topics, bench.name)
            return brokers

        folder = given.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(exist_ok=True)
        bench = _Bench(folder.absolute(), connect, given.rounds)
        if "help" in given.only:
            print(_help(bench), end="\n\n", flush=True)
        parts: dict[str, Callable[[], Iterable[list[str]]]] = {
            "file": lambda: _letters(bench, "file", given.letters),
            "topic": lambda: _letters(bench, "topic", given.letters),
            "send": lambda: [_send(bench, given.records)],
            "seed": lambda: [_seed(bench, given.records)],
            "status": lambda: [_status(bench)],
            "try": lambda: [_try(bench, given.samples)],
        }
        rows = [row for name, part in parts.items() if name in given.only for row in part()]
    header = ["Command", "Count", "Seconds", "Bare loop", "Share", "Once started", "Peak MB"]
    print(table(header, rows) if rows else "")


if __name__ == "__main__":
    main()
