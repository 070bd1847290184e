"""Steps as a list, for scripts."""

import threading
from collections.abc import Callable, Iterable, Mapping, MutableSequence, Sized
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Self, overload

from headrace.core import feed, settings_file
from headrace.core.errors import (
    ConfigError,
    HeadraceError,
    RunAborted,
    RunInterrupted,
    StepError,
)
from headrace.core.feed import Readable, Record
from headrace.core.handlers import Handlers
from headrace.core.results import Result, RunResult
from headrace.core.runner import Runner
from headrace.core.settings import Settings
from headrace.core.step import Step, Steps

StepLike = Step | Mapping[str, Any] | Callable[..., Any]


class PipelineSettings(Settings):
    name: str = "pipeline"
    steps: Steps = []
    error_handlers: Handlers = []


class Pipeline(MutableSequence[Step]):
    """A list of steps: functions, classes, or settings as in a job file.

    Steps work on copies, so what the caller passes in is never changed.
    """

    def __init__(
        self, *steps: StepLike, name: str = "pipeline", error_handlers: Iterable[Any] = ()
    ) -> None:
        given = {"steps": list(steps), "error_handlers": list(error_handlers)}
        settings = settings_file.validate(PipelineSettings, given)
        self.name = name
        self._steps = settings.steps
        self._handlers = settings.error_handlers
        self._runner: Runner | None = None
        self._lock = threading.RLock()

    @classmethod
    def from_yaml(cls, path: Path | str) -> Self:
        """From a file with `steps`, and optionally `name` and `error_handlers`."""
        return cls._from(settings_file.load(PipelineSettings, path))

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Self:
        return cls._from(settings_file.validate(PipelineSettings, settings))

    @classmethod
    def _from(cls, settings: PipelineSettings) -> Self:
        return cls(*settings.steps, name=settings.name, error_handlers=settings.error_handlers)

    def open(self, workers: int = 1) -> Runner:
        """Set the steps up for a caller that drives them itself, and must close them."""
        return Runner(self._steps, self._handlers, workers)

    def run(self, record: Record, params: Mapping[str, Any] | None = None) -> Result:
        """Process one document. Raises StepError if it fails and no handler suppresses that.

        Each step gets those of `params` that it accepts, in place of its own. The steps are set
        up at the first call and stay so until `close`.
        """
        with self._lock:
            runner = self._runner = self._runner or self.open()
            result = feed.finish(runner, feed.start(runner, record, _checked(params, runner)))
            runner.tidy()
        if result.failure and not result.failure.suppressed:
            raise StepError(result.failure.error) from result.failure.cause
        return result

    def run_all(
        self,
        source: Iterable[Record] | Readable,
        *,
        workers: int = 1,
        read_ahead: int | None = None,
        progress: bool = False,
        total: int | None = None,
        callback: Callable[[Result], object] | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> RunResult:
        """Process a whole source, calling `callback` with each result in the source's order.

        `workers` is the concurrency of steps that set none. `read_ahead` bounds the records
        taken from the source and not yet finished. A HeadraceError that ends the run carries
        the counts so far.
        """
        run = RunResult()
        try:
            with ExitStack() as stack:
                runner = stack.enter_context(self.open(workers))
                advance = self._progress_bar(stack, source, total) if progress else None
                window = max(read_ahead or runner.window, 1)
                params = _checked(params, runner)
                for result in feed.results(runner, source, params, window, callback is not None):
                    failure = result.failure
                    if not failure or not failure.stop or failure.dead_letter:
                        run.add(result)
                        if callback:
                            callback(result)
                    if failure and failure.stop:
                        raise RunAborted(failure.stop) from failure.cause
                    if advance:
                        advance()
                    runner.tidy()
                run.timings = runner.timings()
        except KeyboardInterrupt as interrupt:
            interrupted = RunInterrupted(f"interrupted after {run.counts.read:,} records")
            interrupted.counts = run.counts
            raise interrupted from interrupt
        except HeadraceError as error:
            error.counts = run.counts
            raise
        return run

    def close(self) -> None:
        """Close the steps that `run` set up."""
        with self._lock:
            if self._runner:
                self._runner.close()
                self._runner = None

    def _progress_bar(
        self, stack: ExitStack, source: object, total: int | None
    ) -> Callable[[], None]:
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        bar = stack.enter_context(Progress(*columns, console=Console(stderr=True)))
        total = len(source) if total is None and isinstance(source, Sized) else total
        return partial(bar.advance, bar.add_task(self.name, total=total))

    def _replace(self, steps: list[Any]) -> None:
        self._steps = settings_file.validate(PipelineSettings, {"steps": steps}).steps
        self.close()

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> list[Step]: ...
    def __getitem__(self, index: int | slice) -> Step | list[Step]:
        return self._steps[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        steps = self._steps.copy()
        steps[index] = value
        self._replace(steps)

    def __delitem__(self, index: int | slice) -> None:
        steps = self._steps.copy()
        del steps[index]
        self._replace(steps)

    def __len__(self) -> int:
        return len(self._steps)

    def insert(self, index: int, value: StepLike) -> None:
        self[index:index] = [value]

    def append(self, value: StepLike) -> None:
        self.insert(len(self), value)

    def reverse(self) -> None:
        self._replace(self._steps[::-1])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _checked(params: Mapping[str, Any] | None, runner: Runner) -> Mapping[str, Any] | None:
    if params:
        unused = set(params).difference(*(step.accepted(params) for step in runner.steps))
        if unused:
            raise ConfigError(f"no step takes the param {min(unused)!r}")
    return params
