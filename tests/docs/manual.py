"""The manual's pages, and the examples in them."""

import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [
    str(path.relative_to(ROOT))
    for pattern in ("README.md", "docs/*.md", "examples/*/README.md")
    for path in sorted(ROOT.glob(pattern))
]


@dataclass(frozen=True)
class Example:
    """A code block, or one command of a shell block."""

    page: str
    line: int
    language: str
    text: str
    output: str | None = None
    """What a `console` block shows below the command."""

    def __str__(self):
        return f"{self.page}:{self.line}"


def tokens(page):
    """Blocks, and what is inside each paragraph, heading and cell."""
    blocks = MarkdownIt().enable("table").parse((ROOT / page).read_text())
    return [token for block in blocks for token in block.children or [block]]


def examples(page):
    found = []
    for token in tokens(page):
        if token.type in ("fence", "code_block"):
            block = Example(page, token.map[0] + 1, token.info, token.content)
            found += {"sh": _commands, "console": _session}.get(token.info, lambda b: [b])(block)
    return found


def _commands(block):
    """A `cd` or an `export` holds for the rest of its block."""
    earlier = command = ""
    for number, line in enumerate(block.text.splitlines(keepends=True), block.line + 1):
        command += line
        try:
            words = shlex.split(command.rstrip("\n"), comments=True)
        except ValueError:
            continue  # A quote is open, or the line ends in a backslash.
        if words[:1] in (["cd"], ["export"]) and "&&" not in words:
            earlier += command
        elif words:
            bare = re.sub(r"\s+# [^'\"]*$", "", command.strip())
            yield replace(block, line=number, text=earlier + bare)
        command = ""
    assert not command, f"{block}: the last command is unfinished"


def _session(block):
    for part in re.split(r"(?m)^\$ ", block.text)[1:]:
        command, _, output = part.partition("\n")
        yield replace(block, language="sh", text=command, output=output)
