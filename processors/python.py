"""`type: python`: a function or class of the user's."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from headrace.core.plugins import import_object
from headrace.core.settings import problem
from headrace.core.step import Step


def _resolve(given: object) -> object:
    return import_object(given) if isinstance(given, str) else given


class PythonStep(Step):
    """Your own code. A function gets `params` with each document, a class once, when it is made."""

    call: Annotated[Callable[..., Any], BeforeValidator(_resolve)]
    """`module:name`, found beside the job file or installed."""

    @model_validator(mode="after")
    def _check_call(self) -> Self:
        is_class = isinstance(self.call, type)
        if is_class and not any("__call__" in vars(base) for base in inspect.getmro(self.call)):  # type: ignore[arg-type]
            raise problem(f"give the class {self.default_name} a __call__(self, doc)", "call")
        try:
            signature = inspect.signature(self.call)
        except ValueError:  # Some built-in callables have none.
            return self
        try:
            # Partial, since a caller may supply the rest with each document.
            signature.bind_partial(*([] if is_class else [None]), **self.params)
        except TypeError as error:
            wanted = f"{self.default_name}{signature}"
            raise problem(f"{wanted} cannot be called so: {error}", "params") from None
        return self

    def open(self) -> Callable[..., Any]:
        if isinstance(self.call, type):
            instance: Callable[..., Any] = self.call(**self.params)
            return instance
        return partial(self.call, **self.params) if self.params else self.call

    @property
    def default_name(self) -> str:
        return str(getattr(self.call, "__name__", type(self.call).__name__))
