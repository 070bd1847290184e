"""What the harness needs from a contender."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

COMMIT_INTERVAL_MS = 100


@dataclass(frozen=True)
class Trial:
    """One run of one contender. Its output topics and its folder exist, and are empty."""

    # Unique. Every topic with this in its name is deleted afterwards.
    name: str
    brokers: str
    source: str
    folder: Path

    @property
    def log(self) -> Path:
        return self.folder / "output.log"

    @property
    def destination(self) -> str:
        return f"{self.name}.out"

    @property
    def dead_letters(self) -> str:
        return f"{self.name}.dead"


class Contender(ABC):
    """A program that takes a trial's source topic to its destination and dead letters."""

    name: str
    # True for the one that only copies the topic.
    copies = False

    def prepare(self, trial: Trial) -> None:  # noqa: B027
        """Do what must not be timed: install, write files, build up state."""

    @abstractmethod
    def commands(self, trial: Trial) -> list[list[str]]:
        """The processes to start, in the repository's root. They need not end by themselves."""

    def figures(self, trial: Trial) -> dict[str, float]:
        """More to report, by label. Called once the processes have ended, before the clean-up."""
        return {}
