"""What every kind of step declares, and how a job file's steps are found."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PlainValidator, PositiveInt

from headrace.core.plugins import Registry
from headrace.core.settings import Seconds, Settings, problem


class RetryPolicy(Settings):
    """How often, and how soon, to try again after a passing fault."""

    attempts: PositiveInt = 5
    """Tries in all, the first included."""
    delay: Seconds = 0.5
    """The first wait. Each later one is twice as long."""
    max_delay: Seconds = 60
    """Where the doubling ends."""


class Step(Settings):
    """A step's settings. A subclass adds its own and implements `open`."""

    name: str | None = None
    """What logs, metrics and dead letters call the step. Unless set, it is named after its type or
    function."""
    params: dict[str, Any] = {}
    """Passed to the step with each call, if it is of a type that takes any."""
    enabled: bool = True
    """`false` leaves the step out."""
    timeout: Annotated[Seconds, Field(gt=0)] | None = None
    """The longest that one call may take. Running over is a passing fault."""
    concurrency: PositiveInt | None = None
    """How many calls each worker may have under way at once. Unless set, one."""
    batch: PositiveInt | None = None
    """Has the step take lists of up to this many documents in one call."""
    retry: RetryPolicy | None = None
    """Replaces the `retry` error handler's own policy for this step."""

    @abstractmethod
    def open(self) -> Callable[..., Any]:
        """Set the step up, once per worker, and return what to call, with `params` applied.

        The callable is plain or async. It takes a Document, and as keywords those of the
        caller's per-call params that its signature accepts. It returns None for a change in
        place, or a document (or dict), or a list of them. With `batch` it takes a list and
        returns None or one such answer for each document, where an exception stands for that
        document's failure.

        If it has a `close` or `aclose` method, that is called at the end unless the process is
        killed. A retry or a crash repeats a record from the first step.
        """

    def open_in(self, folder: Path | None, name: str) -> Callable[..., Any]:
        """In place of `open`, for a step that keeps files from run to run.

        All steps and workers of a job on one host share the folder, which may not exist yet.
        Outside a running job there is none. `name` is this step's, and distinct.
        """
        return self.open()

    def before(self, later: Sequence["Step"]) -> "Step":
        """This step, with any defaults that depend on the enabled steps after it."""
        return self

    def check(self) -> None:
        """For `headrace check`: raise if something that the step needs cannot be reached."""

    @property
    def default_name(self) -> str:
        return type(self).__name__.removesuffix("Step").lower()

    @property
    def changes_data(self) -> bool:
        """False promises that `doc.data` is left alone, so the original bytes can be sent on."""
        return True


STEPS = Registry(
    Step,  # type: ignore[type-abstract]
    "headrace.steps",
    {
        "python": "headrace.processors.python:PythonStep",
        "rules": "headrace.processors.rules.step:RulesStep",
        "http": "headrace.processors.http.step:HttpStep",
        "full_text": "headrace.processors.full_text:FullTextStep",
        "chunk": "headrace.processors.chunk:ChunkStep",
        "embed": "headrace.processors.embed.step:EmbedStep",
        "llm": "headrace.processors.llm.step:LlmStep",
        "mtap": "headrace.processors.mtap.step:MtapStep",
    },
)


def as_step(given: object) -> Step:
    """A step from its settings, or from a bare function, class or callable object."""
    if callable(given):
        given = {"call": given}
    if isinstance(given, Mapping) and "call" in given:
        given = {"type": "python", **given}
    return STEPS.build(given)


def step_names(steps: Sequence[Step]) -> list[str]:
    """A distinct name for each step: its own, else its default, numbered if that is taken."""
    taken = Counter(["total", *(step.name for step in steps if step.name)])
    names = []
    for step in steps:
        name = step.name or step.default_name
        if not step.name:
            taken[name] += 1
            name = name if taken[name] == 1 else f"{name}-{taken[name]}"
        names.append(name)
    return names


def check_names(steps: list[Step]) -> list[Step]:
    seen = {"total"}
    for index, step in enumerate(steps):
        if step.name in seen:
            raise problem(f"the name {step.name!r} is taken. Choose another.", index, "name")
        if step.name:
            seen.add(step.name)
    return steps


def _in_context(steps: list[Step]) -> list[Step]:
    return [step.before([s for s in steps[at + 1 :] if s.enabled]) for at, step in enumerate(steps)]


Steps = Annotated[
    list[Annotated[Step, PlainValidator(as_step)]],
    AfterValidator(check_names),
    AfterValidator(_in_context),
]
