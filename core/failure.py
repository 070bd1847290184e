"""A failed record as error handlers see it."""

import traceback
from dataclasses import dataclass

from msgspec.structs import replace

from headrace.core import network, secrets
from headrace.core.document import Document
from headrace.core.errors import ErrorInfo, InvalidRecord, Retry, Stage, StepError
from headrace.core.step import RetryPolicy

_MAX_MESSAGE = 8000
_MAX_STACK = 16000
_MOST_FORMATTED = 256

_formatted: dict[object, str] = {}


@dataclass
class Failure:
    document: Document
    """The record as it was before any step. Its `data` is empty if it could not be decoded."""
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
    def is_decided(self) -> bool:
        return self.dead_letter or self.suppressed or self.stop is not None


def describe(error: BaseException, stage: Stage = "step", step: str | None = None) -> ErrorInfo:
    """The facts of an exception, bounded in size and free of the job's secrets."""
    if isinstance(error, StepError):
        info = error.info
    else:
        info = ErrorInfo(
            type=type(error).__name__,
            message=str(error),
            # A bad record is no fault of any code.
            stack="" if isinstance(error, InvalidRecord) else _stack(error),
            passing=is_passing(error),
        )
    return replace(
        info,
        stage=stage,
        step=step,
        message=_safe(info.message)[:_MAX_MESSAGE],
        stack=_safe(info.stack)[-_MAX_STACK:],
        address=info.address and _safe(info.address),
    )


def is_passing(error: BaseException) -> bool:
    """Whether the same call may work later."""
    if isinstance(error, StepError):
        return error.info.passing
    return isinstance(error, Retry | ConnectionError | TimeoutError) or network.is_fault(error)


def _stack(error: BaseException) -> str:
    frames = error.__traceback__.tb_next if error.__traceback__ else None  # The first is ours.
    is_chained = error.__cause__ or error.__context__ or isinstance(error, BaseExceptionGroup)
    if is_chained or frames is None or hasattr(error, "__notes__"):
        return "".join(traceback.format_exception(type(error), error, frames))
    # Formatting frames reads and parses source. Records tend to fail in the same few places.
    places, frame = [], frames
    while frame:
        places.append((frame.tb_frame.f_code.co_filename, frame.tb_frame.f_code, frame.tb_lasti))
        frame = frame.tb_next  # type: ignore[assignment]
    if (text := _formatted.get(key := tuple(places))) is None:
        if len(_formatted) >= _MOST_FORMATTED:
            _formatted.clear()
        text = _formatted[key] = "".join(traceback.format_tb(frames))
    return f"Traceback (most recent call last):\n{text}{type(error).__name__}: {error}\n"


def _safe(text: str) -> str:
    return secrets.redact(text).encode(errors="backslashreplace").decode()
