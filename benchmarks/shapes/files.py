"""From file to file. The loop keeps its fingerprints in memory, and syncs nothing.

Headrace's start-up, timed on one record, is taken off its time.
"""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from hashlib import file_digest, sha256
from pathlib import Path

import msgspec

from benchmarks.ours import HEADRACE
from benchmarks.shapes.inputs import Shape, Timed
from benchmarks.shapes.step import process
from benchmarks.usage import Usage
from benchmarks.workload import ROOT

_COMMAND = [HEADRACE, "run", "--json"]
_SCRIPT = "import sys; from headrace.dataflows import Job, run; run(Job.from_yaml(sys.argv[1]))"


def by_command(shape: Shape) -> tuple[Timed, Timed]:
    return _compare(shape, _COMMAND)


def by_script(shape: Shape) -> tuple[Timed, Timed]:
    return _compare(shape, [sys.executable, "-c", _SCRIPT])


def _compare(shape: Shape, command: list[str]) -> tuple[Timed, Timed]:
    with tempfile.TemporaryDirectory(prefix="headrace-bench-") as name:
        _write(small := Path(name, "small"), replace(shape, count=1, files=1))
        start_up, _ = _run(command, small)
        _write(folder := Path(name, "whole"), shape)
        bare = _bare_loop(folder, shape)
        seconds, peak = _run(command, folder)
        return Timed(shape.count / (seconds - start_up), _digest(folder / "out.jsonl"), peak), bare


def _write(folder: Path, shape: Shape) -> None:
    folder.mkdir()
    job = {
        "name": "shapes",
        "source": {"type": "file", "path": "in-*.jsonl"},
        "dedup": shape.dedup,
        "steps": [{"type": "python", "call": "benchmarks.shapes.step:step"}],
        "destinations": [{"type": "file", "path": "out.jsonl"}],
    }
    (folder / "job.yaml").write_text(json.dumps(job))
    (folder / "benchmarks").symlink_to(ROOT / "benchmarks")
    each = shape.count // shape.files
    for file in range(shape.files):
        with (folder / f"in-{file:06}.jsonl").open("wb") as lines:
            lines.writelines(shape.value(n) + b"\n" for n in range(file * each, (file + 1) * each))


def _bare_loop(folder: Path, shape: Shape) -> Timed:
    by_key, seen = shape.by_key, {}
    decode, encode = msgspec.json.decode, msgspec.json.encode
    canonical = msgspec.json.Encoder(order="sorted").encode
    began = time.monotonic()
    with (folder / "bare.jsonl").open("wb") as out, (folder / "dead.jsonl").open("wb") as dead:
        for path in sorted(folder.glob("in-*.jsonl")):
            with path.open("rb") as lines:
                for line in lines:
                    data = decode(line)
                    content = sha256(canonical(data)).digest()
                    if seen.get(name := data["id"] if by_key else content) != content:
                        try:
                            process(data)
                        except ValueError as error:
                            letter = {"error": repr(error), "value": line.decode()}
                            dead.write(encode(letter) + b"\n")
                        else:
                            out.write(encode(data) + b"\n")
                            seen[name] = content
    return Timed(shape.count / (time.monotonic() - began), _digest(folder / "bare.jsonl"))


def _run(command: list[str], folder: Path) -> tuple[float, int]:
    """Seconds, and the peak of anonymous memory."""
    began = time.monotonic()
    with (folder / "log").open("wb") as log:
        run = subprocess.Popen([*command, "job.yaml"], cwd=folder, stdout=log, stderr=log)
    usage = Usage([run.pid])
    while run.poll() is None:
        usage.cpu_seconds()
        time.sleep(0.02)
    if run.returncode:
        sys.exit(f"Headrace failed:\n{(folder / 'log').read_text()}")
    return time.monotonic() - began, usage.peak_anonymous_bytes


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        digest = file_digest(file, "sha256").digest()
    path.unlink()
    return digest
