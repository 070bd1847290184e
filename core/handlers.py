"""The chain of error handlers, which decides what becomes of a failed record."""

import logging
import random
import sys
import tempfile
import threading
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PlainValidator, ValidationError

from headrace.core import codec, secrets
from headrace.core.failure import Failure
from headrace.core.plugins import Registry
from headrace.core.settings import LocalPath, Settings, problem
from headrace.core.step import RetryPolicy

State = dict[str, Any]

_Level = Literal["debug", "info", "warning", "error", "critical"]
_ANY_CASE = BeforeValidator(
    lambda level: str(level).lower(),
    json_schema_input_type=Literal[_Level, "DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"],
)


class SuppressError(Exception):
    """Raised by a handler to drop the record. Later handlers do not see it."""


class StopProcessing(Exception):
    """Raised by a handler to end the run."""


class RetryAfter(Exception):
    """Raised by a handler to have the record tried again, from the first step."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.seconds = seconds


class ErrorHandler(Settings):
    """A handler's fields are its `params`."""

    @abstractmethod
    def handle(self, failure: Failure, state: State) -> None:
        """Return to pass the failure on, or raise SuppressError, StopProcessing or RetryAfter.

        `state` is this handler's own and lasts for one run of one worker. Calls never overlap.
        """


class RetryHandler(ErrorHandler, RetryPolicy):
    """Has a record tried again after a passing fault, and passes it on when the tries run out.
    Up to a quarter is added to each wait, at random."""

    def handle(self, failure: Failure, state: State) -> None:
        policy = failure.retry or self
        if failure.error.passing and failure.attempt < policy.attempts:
            wait = min(policy.delay * 2 ** min(failure.attempt - 1, 40), policy.max_delay)
            # Jitter keeps records that failed together from coming back together.
            raise RetryAfter(wait * random.uniform(1, 1.25))


class DeadLetterHandler(ErrorHandler):
    """Makes the record a dead letter, and passes it on."""

    def handle(self, failure: Failure, state: State) -> None:
        failure.dead_letter = True


class SuppressHandler(ErrorHandler):
    """Drops the record, which counts as filtered, unless it is a dead letter already."""

    def handle(self, failure: Failure, state: State) -> None:
        raise SuppressError


class TerminationHandler(ErrorHandler):
    """Ends the run when too many failures have reached it."""

    max_failures: NonNegativeInt = 0
    """How many it lets pass, for each worker and run."""

    def handle(self, failure: Failure, state: State) -> None:
        state["failures"] = state.get("failures", 0) + 1
        if state["failures"] > self.max_failures:
            raise StopProcessing(f"more than {self.max_failures} records failed")


class SimpleHandler(ErrorHandler):
    """Prints the place and the error on standard error."""

    more_help: str = ""
    """Printed after each failure."""

    def handle(self, failure: Failure, state: State) -> None:
        print(f"{_headline(failure)}\n{self.more_help}".rstrip(), file=sys.stderr)


class LoggingHandler(ErrorHandler):
    """Logs the failure with its stack trace."""

    logger: str = "headrace.failures"
    """The name of the Python logger."""
    level: Annotated[_Level, _ANY_CASE] = "error"
    """The level to log at."""

    def handle(self, failure: Failure, state: State) -> None:
        log = getattr(logging.getLogger(self.logger), self.level)
        log("%s", f"{_headline(failure)}\n{failure.error.stack}".rstrip())


class DirectoryHandler(ErrorHandler):
    """Writes a folder for each failure, with `info.json`, `document.json` and `trace.txt`."""

    output_directory: LocalPath = Field(default=Path("errors"), validate_default=True)
    """Where those folders go."""

    def handle(self, failure: Failure, state: State) -> None:
        self.output_directory.mkdir(parents=True, exist_ok=True)
        doc = failure.document
        # No text of the record's goes into the path.
        prefix = f"{doc.offset}-" if doc.offset is not None else "record-"
        folder = Path(tempfile.mkdtemp(prefix=prefix, dir=self.output_directory))
        place = {"topic": doc.topic, "partition": doc.partition, "offset": doc.offset}
        info = {"error": failure.error, "attempt": failure.attempt, **place}
        (folder / "info.json").write_bytes(codec.encode(info))
        (folder / "document.json").write_bytes(codec.encode(doc.data))
        (folder / "trace.txt").write_text(failure.error.stack, encoding="utf-8")


def _headline(failure: Failure) -> str:
    doc = failure.document
    place = ":".join(str(p) for p in (doc.topic, doc.partition, doc.offset) if p is not None)
    remote = f" (at {failure.error.address})" if failure.error.address else ""
    return f"{place or 'A record'} failed in {failure.error}{remote}"


HANDLERS = Registry(
    ErrorHandler,  # type: ignore[type-abstract]
    "headrace.error_handlers",
    {
        "retry": f"{__name__}:RetryHandler",
        "dead_letter": f"{__name__}:DeadLetterHandler",
        "simple": f"{__name__}:SimpleHandler",
        "logging": f"{__name__}:LoggingHandler",
        "to_directory": f"{__name__}:DirectoryHandler",
        "termination": f"{__name__}:TerminationHandler",
        "suppress": f"{__name__}:SuppressHandler",
    },
    key="name",
)


class _Named(Settings):
    name: str
    params: dict[str, Any] | None = None


def as_handler(given: object) -> ErrorHandler:
    """A handler from `{name, params}`, or from its name alone."""
    if isinstance(given, ErrorHandler):
        return given
    named = _Named.model_validate(given if isinstance(given, Mapping) else {"name": given})
    try:
        return HANDLERS.build({**(named.params or {}), "name": named.name})
    except ValidationError as error:
        first = error.errors()[0]
        place = first["loc"] if first["loc"] == ("name",) else ("params", *first["loc"])
        raise problem(first["msg"], *place) from None


Handlers = list[Annotated[ErrorHandler, PlainValidator(as_handler)]]


class Chain:
    """The handlers of one run, with their state. With none given, passing faults are retried."""

    def __init__(self, handlers: Sequence[ErrorHandler]) -> None:
        self._handlers: list[tuple[ErrorHandler, State]] = [
            (handler, {}) for handler in handlers or [RetryHandler()]
        ]
        self._lock = threading.Lock()

    def attempts_left(self, failure: Failure) -> int:
        """How many more the `retry` handler will grant. Of other handlers nothing is known."""
        for handler, _ in self._handlers:
            if isinstance(handler, RetryHandler):
                return (failure.retry or handler).attempts - failure.attempt
        return 0

    def decide(self, failure: Failure) -> Failure:
        """Fill in the failure's fate. One that no handler takes becomes a dead letter."""
        with self._lock:
            try:
                for handler, state in self._handlers:
                    handler.handle(failure, state)
                failure.dead_letter = True
            except RetryAfter as retry:
                # Only a step can answer differently next time.
                failure.dead_letter = failure.error.stage != "step"
                failure.retry_after = None if failure.dead_letter else retry.seconds
            except SuppressError:
                failure.suppressed = not failure.dead_letter
            except StopProcessing as stop:
                failure.stop = f"{stop or 'a handler stopped the run'}. {_headline(failure)}"
            except Exception as error:
                cause = secrets.redact(f"{type(handler).__name__} itself failed with {error!r}")
                failure.stop = f"{cause}. {_headline(failure)}"
        return failure
