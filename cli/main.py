"""The commands, and the exit status of each kind of fault."""

from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from headrace.cli import claims, dataset, dlq
from headrace.cli.check import check
from headrace.cli.console import console, pause, resume
from headrace.cli.lookup import lookup
from headrace.cli.replay import replay
from headrace.cli.reset import reset
from headrace.cli.run import run
from headrace.cli.schema import schema
from headrace.cli.search import search
from headrace.cli.seed import seed
from headrace.cli.send import send
from headrace.cli.serve import serve
from headrace.cli.status import status
from headrace.cli.try_ import try_

_GROUP: dict[str, Any] = {
    "no_args_is_help": True,
    "rich_markup_mode": None,
    # Left at None, a group's --help has Typer load pydantic, which doubles the time of all help.
    "context_settings": {"default_map": {"help": False}},
}
# Rich's tracebacks can show local variables, and those hold secrets.
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, **_GROUP)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"headrace {version('headrace')}")
        raise typer.Exit


@app.callback()
def _headrace(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Deduplicate and process streams of documents, exactly once."""


def _reporting(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def reported(**arguments: Any) -> None:
        from headrace.core import ConfigError, HeadraceError, logs

        logs.start()
        try:
            command(**arguments)
        except HeadraceError as error:
            logs.last_words(str(error))
            raise typer.Exit(2 if isinstance(error, ConfigError) else 1) from None

    return reported


_COMMANDS: list[Callable[..., None]] = [run, check, try_, status, send, replay, seed, lookup]
_COMMANDS += search, reset, serve, console, pause, resume, schema
for _command in _COMMANDS:
    app.command(_command.__name__.rstrip("_"))(_reporting(_command))
_GROUPS = {
    "dlq": ("Read dead letters, and have the job take them again.", dlq.COMMANDS),
    "dataset": ("List, reprocess and delete datasets.", dataset.COMMANDS),
    "claims": ("List and resolve the claims that were rejected.", claims.COMMANDS),
}
for _name, (_help, _commands) in _GROUPS.items():
    _group = typer.Typer(help=_help, **_GROUP)
    for _verb, _command in _commands.items():
        _group.command(_verb)(_reporting(_command))
    app.add_typer(_group, name=_name)
