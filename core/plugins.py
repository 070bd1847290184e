"""Finds what a job file names: a built-in, an entry point, or `module:name`."""

import importlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from importlib.machinery import PathFinder
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Generic, TypeVar

from headrace.core.settings import Settings, base_folder, problem, suggest

Plugin = TypeVar("Plugin", bound=Settings)

_found_beside_a_file: dict[str, Path] = {}


def import_object(reference: str) -> Any:
    """Import `module:name`, looking beside the file being read first. Raises ValueError."""
    module_name, colon, name = reference.partition(":")
    if not (module_name and colon and name):
        raise ValueError(f"{reference!r} should be written module:name, such as steps:clean")
    folder, package = base_folder(), module_name.partition(".")[0]
    _prefer_folder(package, folder)
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == package:
            fix = f"Put {package}.py in {folder}, or install it."
            raise ValueError(f"there is no module {package!r}. {fix}") from error
        cause = f"{type(error).__name__}: {error}"
        raise ValueError(f"importing {module_name} failed with {cause}") from error
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        public = [key for key, item in vars(module).items() if callable(item) and key[0] != "_"]
        where = getattr(module, "__file__", module_name)
        raise ValueError(f"{where} has no {name!r}. {suggest(name, public)}") from None


def _prefer_folder(package: str, folder: Path) -> None:
    importlib.invalidate_caches()
    spec = PathFinder.find_spec(package, [str(folder)])
    if spec is None:
        return
    # Two jobs in one process may each have a steps.py of their own.
    if _found_beside_a_file.get(package, folder) != folder:
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]
    if package not in sys.modules:
        _found_beside_a_file[package] = folder
        sys.path.insert(0, str(folder))


@dataclass(frozen=True)
class Registry(Generic[Plugin]):
    """One kind of plugin. Built-ins are named as text so that only those in use are imported."""

    base: type[Plugin]
    entry_point_group: str
    built_in: Mapping[str, str]
    key: str = "type"

    def names(self) -> list[str]:
        installed = entry_points(group=self.entry_point_group).names
        return [*self.built_in, *sorted(installed - self.built_in.keys())]

    def find(self, name: object) -> Any:
        """What `name` stands for. Raises ValueError."""
        name = str(name)
        if name in self.built_in:
            module, _, attribute = self.built_in[name].partition(":")
            return getattr(importlib.import_module(module), attribute)
        if ":" in name:
            return import_object(name)
        installed = entry_points(group=self.entry_point_group)
        if name in installed.names:
            return installed[name].load()
        raise ValueError(f"{name!r} is unknown. {suggest(name, self.names())}")

    def build(self, given: object) -> Plugin:
        """A pydantic validator: the plugin that a mapping names, set up with its other keys."""
        if isinstance(given, self.base):
            return given
        if not isinstance(given, Mapping) or self.key not in given:
            choices = ", ".join(self.built_in)
            raise problem(f"needs a `{self.key}`: one of {choices}, or module:Class")
        try:
            plugin = self.find(given[self.key])
        except ValueError as error:
            raise problem(str(error), self.key) from None
        if not (isinstance(plugin, type) and issubclass(plugin, self.base)):
            base = f"{self.base.__module__}.{self.base.__name__}"
            raise problem(f"{given[self.key]} should be a subclass of {base}", self.key)
        return plugin.model_validate({k: v for k, v in given.items() if k != self.key})
