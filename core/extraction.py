"""The text and title of a document: plain text, Markdown, HTML, PDF or DOCX."""

import re
import signal
import subprocess
import sys
from importlib.util import find_spec
from multiprocessing.connection import Pipe
from typing import Literal, NamedTuple

from headrace.core.errors import ConfigError, InvalidRecord
from headrace.core.markup import strip_html

Kind = Literal["text", "markdown", "html", "pdf", "docx"]

MAX_BYTES = 128 * 1024 * 1024
MAX_SECONDS = 60.0
"""Of processor time, so that a busy machine fails no document."""
MAX_MEMORY = 2 * 1024 * 1024 * 1024

_LIBRARIES = {"pdf": "pypdf", "docx": "docx"}
_FRONT_MATTER = re.compile(r"\A---\n(.*?\n)---(?:\n|\Z)", re.DOTALL)
_FRONT_TITLE = re.compile(r"^title:(.+)", re.MULTILINE)
_HEADING = re.compile(r"^(?:(```)|# (.+)|(\S.*)\n=+$)", re.MULTILINE)
_HTML_TITLES = [
    re.compile(rf"<{tag}(?:\s[^<>]*+)?>((?>(?:[^<]++|<(?!/?{tag}\b))*))</{tag}", re.IGNORECASE)
    for tag in ("title", "h1")
]


class Extracted(NamedTuple):
    text: str
    title: str | None


def require(kind: Kind) -> None:
    """Raises ConfigError if the library for this kind is not installed."""
    if kind in _LIBRARIES and not find_spec(_LIBRARIES[kind]):
        fix = 'In a clone of Headrace, run: pip install ".[documents]"'
        raise ConfigError(f"reading {kind.upper()} needs an extra. {fix}")


def extract(
    data: bytes, kind: Kind, encoding: str = "utf-8", seconds: float = MAX_SECONDS
) -> Extracted:
    """Blocks; any thread may call it. Raises InvalidRecord, or ConfigError as `require` does.

    `encoding` is that of text, Markdown and HTML.
    """
    if len(data) > MAX_BYTES:
        raise InvalidRecord(f"the document is over the limit of {MAX_BYTES:,} bytes")
    if kind in _LIBRARIES:
        return _in_own_process(data, kind, seconds)
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        fix = "Set `encoding`, such as cp1252 or utf-16."
        raise InvalidRecord(f"the document is not {encoding} text ({error}). {fix}") from None
    if "\0" in text:
        raise InvalidRecord("the document is binary, or needs `encoding: utf-16-le`")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if kind != "html":
        return Extracted(text, _markdown_title(text) if kind == "markdown" else None)
    try:
        titles = (strip_html(found[1], seconds) for p in _HTML_TITLES if (found := p.search(text)))
        return Extracted(strip_html(text, seconds), next(filter(None, titles), None))
    except ValueError as error:
        raise InvalidRecord(f"the HTML cannot be read: {error}") from None


def _markdown_title(text: str) -> str | None:
    front = _FRONT_MATTER.match(text)
    if front and (title := _FRONT_TITLE.search(front[1])):
        return title[1].strip().strip("\"'") or None
    in_code = False
    for found in _HEADING.finditer(text, front.end() if front else 0):
        if found[1]:
            in_code = not in_code
        elif not in_code:
            return (found[2] or found[3]).strip() or None
    return None


class _Parser:
    """A process that the system stops at the limits. It ends when its line is closed."""

    def __init__(self) -> None:
        self.line, theirs = Pipe()
        with theirs:
            module = "headrace.core.extraction_process"
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,  # A signal that drains the job must not fail a document.
            )
        try:
            self.line.recv()
        except EOFError:
            raise ConfigError("the process that parses PDF and DOCX does not start") from None


_idle: list[_Parser] = []


def _in_own_process(data: bytes, kind: Kind, seconds: float, tries: int = 2) -> Extracted:
    require(kind)
    try:
        parser = _idle.pop()
    except IndexError:
        parser = _Parser()
    try:
        parser.line.send((data, kind, seconds))
        answer: tuple[str, str | None] | str = parser.line.recv()
    except (EOFError, OSError):
        parser.line.close()
        if (status := parser.process.wait()) == -signal.SIGPROF:
            answer = f"parsing took longer than the limit of {seconds:g} s"
        elif tries > 1:  # Something else may have ended the process.
            return _in_own_process(data, kind, seconds, tries - 1)
        else:
            answer = f"the parser died with status {status}"
    else:
        _idle.append(parser)
    if isinstance(answer, str):
        raise InvalidRecord(f"the {kind.upper()} file cannot be read: {answer}")
    return Extracted(*answer)
