"""The keys of a settings model, with the docstrings that explain them."""

import ast
import inspect
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Annotated, Any

from pydantic import BaseModel


@dataclass(frozen=True)
class Key:
    name: str
    attribute: str
    annotation: Any
    """With all its limits and validators."""
    is_required: bool
    default: Any
    meaning: str
    owner: type
    """The nearest class that declares it."""


def keys_of(model: type[BaseModel]) -> list[Key]:
    """The required ones first."""
    keys = []
    for name, field in model.model_fields.items():
        owners = [each for each in model.__mro__ if name in inspect.get_annotations(each)]
        meanings = [field.description, *(_docstrings(owner).get(name) for owner in owners)]
        key = Key(
            name=field.alias or name,
            attribute=name,
            annotation=Annotated[field.annotation, field],
            is_required=field.is_required(),
            default=None if field.is_required() else field.get_default(call_default_factory=True),
            meaning=next(filter(None, meanings), ""),
            owner=owners[0],
        )
        keys.append(key)
    return sorted(keys, key=lambda key: not key.is_required)


def summary(model: type) -> str:
    """The docstring's first paragraph. The rest is for those who work on the class."""
    return " ".join(inspect.cleandoc(model.__doc__ or "").partition("\n\n")[0].split())


@cache
def _docstrings(model: type) -> dict[str, str]:
    # pydantic can read these too, but would do so at the start of every command.
    try:
        body = _classes(inspect.getmodule(model))[model.__name__].body
    except (OSError, TypeError, KeyError):
        return {}  # An installed plugin may come without its source.
    found = {}
    for pair in pairwise(body):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = " ".join(text.split())
    return found


@cache
def _classes(module: Any) -> dict[str, ast.ClassDef]:
    nodes = ast.parse(inspect.getsource(module)).body
    return {node.name: node for node in nodes if isinstance(node, ast.ClassDef)}
