"""`type: rules`: validations and transforms, given inline or by id from a file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Self

from pydantic import Field, RootModel, create_model, model_validator

from headrace.core import settings_file
from headrace.core.document import Document
from headrace.core.settings import LocalPath, problem, suggest
from headrace.core.step import Step
from headrace.processors.rules.definition import Definition


class RulesStep(Step, Definition):
    """Validates and reshapes documents by declared rules."""

    file: LocalPath | None = None
    """A YAML file that maps ids to definitions, in place of `validations` and `transforms`."""
    id: str | None = None
    """Which definition in `file` to use. It is the step's default name."""

    # Read with the settings, so that every worker runs the same rules whatever becomes of the file.
    _from_file: Definition | None = None

    @model_validator(mode="after")
    def _check_and_load(self) -> Self:
        if self.params:
            raise problem("rules take no params. Give each rule its own options.", "params")
        if self.file is None:
            if self.id is not None:
                raise problem("needs the `file` that holds it. To name the step, use `name`.", "id")
            return self
        for inline in ("validations", "transforms"):
            if inline in self.model_fields_set:
                raise problem("cannot go with `file`. Put them in a second rules step.", inline)
        self._from_file = _load(self.file, self.id)
        return self

    @property
    def definition(self) -> Definition:
        """The rules that run, wherever they were given."""
        return self._from_file or self

    def open(self) -> Callable[..., Any]:
        rules = self.definition.compile()
        return partial(_on_each, rules) if self.batch else rules

    @property
    def default_name(self) -> str:
        return self.id or "rules"

    @property
    def changes_data(self) -> bool:
        return self.definition.transforms.change_data


def _load(file: Path, wanted: str | None) -> Definition:
    """Only the chosen definition is checked: the others may need plugins that this job lacks."""
    if not file.is_file():
        raise problem(f"there is no file {file}", "file")
    ids = settings_file.load(RootModel[dict[str, Any]], file).root
    if wanted is None:
        raise problem(f"needs the `id` of a pipeline in it: {', '.join(ids)}", "file")
    if wanted not in ids:
        raise problem(f"{file} has no pipeline {wanted!r}. {suggest(wanted, ids)}", "id")
    model = create_model("Pipelines", chosen=(Definition, Field(alias=wanted)))
    definition: Definition = dict(settings_file.load(model, file))["chosen"]
    return definition


def _on_each(rules: Callable[[Document], None], docs: list[Document]) -> list[Exception | None]:
    answers: list[Exception | None] = []
    for doc in docs:
        try:
            rules(doc)
            answers.append(None)
        except Exception as error:
            answers.append(error)
    return answers
