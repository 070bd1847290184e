"""`headrace serve`: hosts a Python step as a remote processor."""

import os
import sys
from typing import Annotated, Any

from typer import Argument, Option

TOKEN_VARIABLE = "HEADRACE_SERVE_TOKEN"


def serve(
    step: Annotated[
        str, Argument(metavar="MODULE:STEP", help="A function or class, such as steps:clean.")
    ],
    host: Annotated[
        str, Option(help=f"Where to listen. Off loopback, set a token in {TOKEN_VARIABLE}.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8700,
    param: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="A param of the step: JSON, else text. Repeatable."),
    ] = None,
    concurrency: Annotated[int, Option(help="How many calls may be under way at once.")] = 1,
    batch: Annotated[
        int | None, Option(help="The step takes lists, of up to this many documents.")
    ] = None,
    timeout: Annotated[
        str | None, Option(metavar="TIME", help="The longest that one call may take, such as 5s.")
    ] = None,
    max_request: Annotated[
        str, Option(metavar="SIZE", help="The largest request that is read.")
    ] = "64MiB",
    grace: Annotated[
        str, Option(metavar="TIME", help="How long requests may take to finish after a signal.")
    ] = "10s",
) -> None:
    """Host a Python step as a remote processor, for steps of `type: http`."""
    from headrace.core import settings_file
    from headrace.core.errors import ConfigError
    from headrace.core.listening import is_loopback, listen
    from headrace.processors.http.server import Limits, Server
    from headrace.processors.python import PythonStep

    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not token and TOKEN_VARIABLE in os.environ:
        raise ConfigError(f"{TOKEN_VARIABLE} is empty. Put a secret in it, or unset it.")
    if not token and not is_loopback(host):
        fix = f"Put a secret in {TOKEN_VARIABLE}, and give it to callers as `token`."
        raise ConfigError(f"anyone who can reach {host!r} could call the step. {fix}")
    limits = settings_file.validate(Limits, {"max_request": max_request, "grace": grace})
    given = {"call": step, "concurrency": concurrency, "batch": batch, "timeout": timeout}
    settings = settings_file.validate(PythonStep, {**given, "params": _params(param or [])})
    # Listening comes first, since setting the step up may take minutes.
    with listen(host, port, "--host or --port") as listener:
        server = Server(settings, token, limits)
        server.run(listener, lambda url: print(f"Serving {step} at {url}", file=sys.stderr))


def _params(pairs: list[str]) -> dict[str, Any]:
    from headrace.core import codec
    from headrace.core.errors import ConfigError, InvalidRecord

    params = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise ConfigError("write each --param as NAME=VALUE, such as --param limit=3")
        try:
            params[name] = codec.decode(b'{"value": %s}' % os.fsencode(value))["value"]
        except InvalidRecord:
            params[name] = value
    return params
