"""The HTTP server: the console's page and API, and for a run its metrics and probes."""

import ipaddress
import logging
import re
import socket
import threading
from asyncio import new_event_loop, run_coroutine_threadsafe
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from aiohttp import web
from aiohttp.http import HttpProcessingError

from headrace.console import control, monitor, tokens
from headrace.console.access import HEADERS, Access, Refusal
from headrace.console.api import MAX_BODY_BYTES, Api
from headrace.console.watch import Watch
from headrace.core.errors import ConfigError
from headrace.core.listening import listen
from headrace.dataflows.job import Job
from headrace.dataflows.tracker import Tracker

log = logging.getLogger(__name__)

_STATIC = Path(__file__).with_name("static")
# Not left to the system's table, on which a browser's acceptance of modules would depend.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


@contextmanager
def serving_run(address: str, job_file: Path, job: Job, tracker: Tracker) -> Iterator[str]:
    """Serve a job that runs in this process, on `HOST:PORT` or loopback. Yields the URL."""
    with _listen(address) as listener, monitor.Monitor(job, tracker) as looking:
        watch = Watch(job.name, job_file, (job, partial(control.obey, looking)))
        with _serving(
            listener, {job.name: watch}, job.state_folder, monitor.routes(looking)
        ) as url:
            log.info("Metrics are at %s/metrics", url)
            yield url


@contextmanager
def serving_jobs(address: str, job_files: Sequence[Path]) -> Iterator[str]:
    """Serve the console alone, for jobs that run elsewhere or not at all. Yields the URL."""
    watches: dict[str, Watch] = {}
    for file in {file.resolve(): file for file in job_files}.values():
        # By the file, since a bad one gives no name.
        stem = file.absolute().parent.name if file.stem == "job" else file.stem
        id = stem = re.sub(r"[^A-Za-z0-9_-]", "-", stem) or "job"
        number = 1
        while id in watches:
            id = f"{stem}-{(number := number + 1)}"
        watches[id] = Watch(id, file)
    with _listen(address) as listener, _serving(listener, watches, None, []) as url:
        yield url


@contextmanager
def _serving(
    listener: socket.socket,
    watches: Mapping[str, Watch],
    token_folder: Path | None,
    more: Iterable[web.RouteDef],
) -> Iterator[str]:
    host, port = listener.getsockname()[:2]
    bound = ipaddress.ip_address(host)
    host = "127.0.0.1" if host == "0.0.0.0" else "::1" if bound.is_unspecified else host
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    log.info("The console is at %s/", url)
    with ExitStack() as stack:
        access = Access(stack.enter_context(tokens.issuing(url, token_folder)), bound.is_loopback)
        app = web.Application(client_max_size=MAX_BODY_BYTES)
        app.add_routes([*more, *Api(watches, access).routes(), *_page_routes(access)])
        app.on_response_prepare.append(_protect)
        for watch in watches.values():
            watch.start()
            stack.callback(watch.close)
        stack.enter_context(_running(app, listener))
        yield url


def _page_routes(access: Access) -> list[web.RouteDef]:
    def route(file: Path) -> web.RouteDef:
        content, name = file.read_bytes(), file.relative_to(_STATIC).as_posix()

        async def send(request: web.Request) -> web.Response:
            try:
                access.admit_to_page(request)
            except Refusal as refusal:
                return web.Response(status=refusal.status, text=f"{refusal}\n")
            return web.Response(body=content, content_type=_TYPES[file.suffix], charset="utf-8")

        return web.get("/" if name == "index.html" else f"/static/{name}", send)

    return [route(file) for file in _STATIC.rglob("*") if file.suffix in _TYPES]


async def _protect(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


@contextmanager
def _running(app: web.Application, listener: socket.socket) -> Iterator[None]:
    # aiohttp logs a malformed request with its bytes, which may be the token's.
    quiet = logging.getLogger(f"{__name__}.requests")
    quiet.addFilter(_is_our_fault)
    runner = web.AppRunner(app, access_log=None, logger=quiet, shutdown_timeout=0.5)
    loop = new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="http", daemon=True)
    thread.start()
    try:
        run_coroutine_threadsafe(runner.setup(), loop).result()
        run_coroutine_threadsafe(web.SockSite(runner, listener).start(), loop).result()
        yield
    finally:
        run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _is_our_fault(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


def _listen(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise ConfigError(f"--http takes HOST:PORT or PORT, not {address!r}")
    return listen(host or "127.0.0.1", int(port), "--http")
