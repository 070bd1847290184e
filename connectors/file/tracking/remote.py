"""Files behind a URL, through fsspec."""

import os
import re
import tempfile
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import xxhash

from headrace.connectors.file import paths
from headrace.connectors.file.reading import formats
from headrace.connectors.file.tracking.local import Local
from headrace.connectors.file.tracking.store import File, Store, Survey, Version, finish, survey
from headrace.connectors.source import PlanOutdated
from headrace.core import pauses, secrets
from headrace.core.errors import ConfigError, HeadraceError, SourceError

_BLOCK = 1 << 20
_IN_MEMORY = 8 * _BLOCK
_LONGEST_WAIT = 30
_SHORTEST_SECRET = 12
_URL = re.compile(r"[a-zA-Z][\w+.:-]*://")
_USER = re.compile(r"(?<=://)(?:[^/?\s]*@|[\w.%-]*:(?!\d+[/?])[^@\s]*@)")
_QUERY = re.compile(r"(https?://[^?#\s]*)[?#]\S*", re.IGNORECASE)
_TAGS = ("ETag", "etag", "generation", "Content-MD5", "Digest")
_TIMES = ("Last-Modified", "LastModified", "last_modified", "mtime", "updated", "modify", "created")

_surveyed: dict[str, IO[bytes]] = {}


class _Outage(SourceError):
    """The same request may work later."""


def is_url(path: str) -> bool:
    return bool(_URL.match(path)) and not path.startswith("file://")


def without_credentials(text: str) -> str:
    """A query is left out whole, since it may be a signature."""
    return _QUERY.sub(r"\1", _USER.sub("", text))


def notice_secrets(url: str, options: Mapping[str, Any]) -> None:
    """Those that their names do not give away."""
    found = re.split("[&=]", url.partition("?")[2]) + re.split("[:@]", "".join(_USER.findall(url)))
    secrets.known.update(
        s for each in found for s in (each, unquote(each)) if len(s) >= _SHORTEST_SECRET
    )
    secrets.notice(
        "secret", [options.get(name) for name in ("key", "account_key", "connection_string")]
    )


class Remote(Store):
    is_local = False

    def __init__(self, url: str, options: Mapping[str, Any], scratch: Path | None = None) -> None:
        """`scratch` is a folder for the copy of the file that is being read."""
        import fsspec

        self._name, self._scratch = without_credentials(url), str(scratch) if scratch else None
        self._is_http = url.startswith(("http://", "https://"))
        if self._is_http:
            options = _for_http(url, options)
        try:
            with self._asking(self._name):
                self._system, self._path = fsspec.url_to_fs(url, **options)
        except _Outage as error:
            if isinstance(error.__context__, ImportError | ValueError | TypeError):
                raise ConfigError(str(error)) from None
            raise

    def __str__(self) -> str:
        return self._name

    def files(self) -> list[File]:
        system, path = self._system, self._path
        with suppress(FileNotFoundError), self._asking(self._name):
            if self._is_http:
                return [_file(self._name, system.info(path))]
            system.invalidate_cache()
            self.is_folder = system.isdir(path)
            if self.is_folder:
                found = system.find(path, detail=True)
            else:
                found = system.glob(paths.with_any_case(path), detail=True)
            return [
                _file(without_credentials(system.unstrip_protocol(name)), info)
                for name, info in sorted(found.items())
                if info["type"] == "file" and "/." not in name.removeprefix(path)
            ]
        return []

    def open(self, place: str) -> IO[bytes]:
        # One plain request, since not every server gives ranges.
        stream: IO[bytes] = (
            self._system.open(self._path, block_size=0)
            if self._is_http
            else self._system.open(place)
        )
        return stream

    def survey(self, file: File, before: Version | None) -> Survey:
        if not self._is_http:
            with self._asking(file.name):
                return super().survey(file, before)
        # The reader gets this very copy, since some servers never give the same bytes twice. It
        # has no name, so that it goes with this process however that ends.
        copy = _surveyed[file.name] = finish(self._copy(file.name, None))
        file.place = f"/proc/{os.getpid()}/fd/{copy.fileno()}"
        with open(os.dup(copy.fileno()), "rb") as stream:
            return survey(stream, file, before)

    def fetch(self, place: str, version: Version | None) -> Generator[None, None, IO[bytes]]:
        """Copies it, so that it is checked before any of it is read. A job waits out an outage."""
        if self._is_http and place != self._name:
            with suppress(SourceError):
                return (yield from Local(Path(), place).fetch(place, version))
            place = self._name
        wait = 0.5
        while True:
            try:
                copy = yield from self._copy(place, version)
            except FileNotFoundError:
                raise PlanOutdated(f"{place} has gone") from None
            except _Outage as outage:
                if version is None:
                    raise
                pauses.begin("the source", str(outage))
                again_at = time.monotonic() + (wait := min(wait * 2, _LONGEST_WAIT))
                while time.monotonic() < again_at:
                    time.sleep(0.01)
                    yield
            else:
                pauses.end("the source")
                return copy

    def _copy(self, place: str, version: Version | None) -> Generator[None, None, IO[bytes]]:
        hasher, left = xxhash.xxh3_128(), version.size if version else 1 << 62
        with ExitStack() as stack, self._asking(place), self.open(place) as stream:
            copy = stack.enter_context(tempfile.SpooledTemporaryFile(_IN_MEMORY, dir=self._scratch))
            pause_at = time.monotonic() + 0.1
            while left and (block := stream.read(min(_BLOCK, left))):
                hasher.update(block)
                left -= copy.write(block)
                if time.monotonic() > pause_at:
                    yield
                    pause_at = time.monotonic() + 0.1
            if version and hasher.hexdigest() != version.digest:
                raise PlanOutdated(f"{place} changed before its turn came")
            copy.seek(0)
            stack.pop_all()
            return copy

    @contextmanager
    def _asking(self, name: str) -> Iterator[None]:
        """Each file system has errors of its own, and they quote the URL."""
        try:
            yield
        except HeadraceError:
            raise
        except Exception as error:
            # Over HTTP, fsspec reports every failure as a missing file.
            cause = (
                self._is_http and isinstance(error, FileNotFoundError) and error.__cause__
            ) or error
            status = getattr(cause, "status", None)
            if isinstance(cause, FileNotFoundError) or status in (404, 410):
                raise FileNotFoundError(name) from None
            why = f"status {status}" if status else str(cause) or type(cause).__name__
            is_refused = isinstance(cause, PermissionError) or (
                isinstance(status, int) and 400 <= status < 500 and status not in (408, 429)
            )
            message = secrets.redact(f"{name} cannot be read: {without_credentials(why)}")
            raise (SourceError if is_refused else _Outage)(message) from None


def _for_http(url: str, options: Mapping[str, Any]) -> dict[str, Any]:
    from aiohttp import ClientTimeout

    client = {
        "timeout": ClientTimeout(total=None, sock_connect=20, sock_read=20),
        # Servers give a .gz file with Content-Encoding: gzip too.
        "auto_decompress": not formats.layout(without_credentials(url), None).compression,
        **options.get("client_kwargs", {}),
    }
    headers = {"Accept-Encoding": "identity", **options.get("headers", {})}
    # A signed URL must be sent as it is spelled.
    return {"encoded": "%" in url, **options, "client_kwargs": client, "headers": headers}


def _file(name: str, info: Mapping[str, Any]) -> File:
    tag = next((str(info[key]) for key in _TAGS if info.get(key)), None)
    when = next((info[key] for key in _TIMES if info.get(key)), None)
    changed_at = _seconds(when)
    # A time in whole seconds does not show a second change within the same one.
    is_sure = tag or (when and abs(time.time() - changed_at) > 2)
    seen = [info.get("size"), tag or str(when)] if is_sure else []
    return File(name, name, None, seen, changed_at)


def _seconds(when: object) -> float:
    if isinstance(when, str):
        with suppress(ValueError):
            when = parsedate_to_datetime(when)
    if isinstance(when, datetime):
        return when.timestamp()
    return when if isinstance(when, int | float) else 0
