"""Runs an example that takes its name from JOB, on a test's own topics."""

import os
import subprocess
import sys
from pathlib import Path


def run_example(name, kafka):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [Path(__file__).parents[2] / "examples" / name / "run"],
        env=os.environ | {"PATH": path, "JOB": kafka.name, "KAFKA_BROKERS": kafka.brokers},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=180,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout
