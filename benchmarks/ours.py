"""Headrace as a contender, through its command line and with its default settings."""

import json
import sys
from pathlib import Path
from typing import Any

from benchmarks.contender import Contender, Trial
from benchmarks.workload import ROOT

HEADRACE = str(Path(sys.executable).with_name("headrace"))


class Headrace(Contender):
    def __init__(
        self, workers: int, step: str = "benchmarks.step:step", drain: bool = True
    ) -> None:
        self.name = f"headrace-{workers}"
        self.workers, self._step, self._drain = workers, step, drain

    def job(self, trial: Trial) -> dict[str, Any]:
        job = {
            "name": trial.name,
            "kafka": {"brokers": trial.brokers},
            "source": {"type": "kafka", "topics": [trial.source]},
            "dedup": {"fields": ["title", "text"]},
            "steps": [{"type": "python", "call": self._step}],
            "destinations": [{"type": "kafka", "topic": trial.destination}],
            "dead_letters": {"type": "kafka", "topic": trial.dead_letters},
            "state_dir": str(trial.folder / "state"),
        }
        return {**job, "order": "any"} if self.workers > 1 else job

    def prepare(self, trial: Trial) -> None:
        (trial.folder / "benchmarks").symlink_to(ROOT / "benchmarks")  # For the step.
        # JSON is YAML.
        (trial.folder / "job.yaml").write_text(json.dumps(self.job(trial), indent=2))

    def commands(self, trial: Trial) -> list[list[str]]:
        command = [HEADRACE, "run", str(trial.folder / "job.yaml"), "--workers", str(self.workers)]
        return [[*command, "--drain"] if self._drain else command]
