"""A failed record as error handlers see it."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from headrace.core import network, secrets
from headrace.core.document import Document
from headrace.core.errors import ErrorInfo, InvalidRecord, Retry, Stage, StepError
from headrace.core.step import RetryPolicy

_PASSING = Retry, ConnectionError, TimeoutError
_MAX_MESSAGE = 8000
_MAX_STACK = 16000
_MOST_FORMATTED = 256

_formatted: dict[object, str] = {}


Original = Document | Callable[[], Document]
"""A record as it was before any step, or how to make it again if a handler asks."""


@dataclass
class Failure:
    original: Original = field(repr=False)
    error: ErrorInfo
    attempt: int = 1
    retry: RetryPolicy | None = None
    """The failed step's own policy, if it has one."""
    cause: BaseException | None = None

    # What the handlers decided.
    dead_letter: bool = False
    suppressed: bool = False
    stop: str | None = None
    retry_after: float | None = None

    @property
    def document(self) -> Document:
        """The record as it was before any step. Its `data` is empty if it could not be decoded."""
        if not isinstance(self.original, Document):
            self.original = self.original()
        return self.original

    @property
    def is_decided(self) -> bool:
        return self.dead_letter or self.suppressed or self.stop is not None


def describe(error: BaseException, stage: Stage = "step", step: str | None = None) -> ErrorInfo:
    """The facts of an exception, bounded in size and free of the job's secrets."""
    if isinstance(error, StepError):
        info = error.info
        message, stack = _bounded(info.message, info.stack)
        address = info.address and _safe(info.address)
        return replace(info, stage=stage, step=step, message=message, stack=stack, address=address)
    # A bad record is no fault of any code.
    message, stack = _bounded(str(error), "" if isinstance(error, InvalidRecord) else _stack(error))
    kind, passing = type(error).__name__, is_passing(error)
    return ErrorInfo(
        type=kind, message=message, stage=stage, step=step, stack=stack, passing=passing
    )


def is_passing(error: BaseException) -> bool:
    """Whether the same call may work later."""
    if isinstance(error, StepError):
        return error.info.passing
    return isinstance(error, _PASSING) or network.is_fault(error)


def _stack(error: BaseException) -> str:
    frames = error.__traceback__.tb_next if error.__traceback__ else None  # The first is ours.
    is_chained = error.__cause__ or error.__context__ or isinstance(error, BaseExceptionGroup)
    if is_chained or frames is None or hasattr(error, "__notes__"):
        return "".join(traceback.format_exception(type(error), error, frames))
    # Formatting frames reads and parses source. Records tend to fail in the same few places.
    places, frame = [], frames
    while frame:
        code = frame.tb_frame.f_code
        places.append((code.co_filename, code.co_qualname, frame.tb_lineno, frame.tb_lasti))
        frame = frame.tb_next  # type: ignore[assignment]
    if (text := _formatted.get(key := tuple(places))) is None:
        if len(_formatted) >= _MOST_FORMATTED:
            _formatted.clear()
        text = _formatted[key] = "".join(traceback.format_tb(frames))
    return f"Traceback (most recent call last):\n{text}{type(error).__name__}: {error}\n"


def _bounded(message: str, stack: str) -> tuple[str, str]:
    return _safe(message)[:_MAX_MESSAGE], _safe(stack)[-_MAX_STACK:]


def _safe(text: str) -> str:
    text = secrets.redact(text) if secrets.known else text
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
