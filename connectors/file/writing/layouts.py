"""How documents are laid out in a file, and the two JSON formats."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from headrace.connectors.file.writing import blocks


class Layout(ABC):
    name: str
    """Stored in the ledger: a file is only ever continued in the layout that it began in."""
    can_grow = True

    @abstractmethod
    def render(self, spools: Sequence[Path], file: BinaryIO) -> None:
        """Write a whole file from files of JSON Lines."""

    def ending(self, length: int) -> bytes:
        """What makes a valid file of `length` bytes of documents. The next ones overwrite it."""
        return b""


class JsonLines(Layout):
    name = "jsonl"

    def encode(self, documents: list[bytes], is_first: bool) -> bytes:
        return b"\n".join([*documents, b""])

    def render(self, spools: Sequence[Path], file: BinaryIO) -> None:
        for block in blocks.from_files(spools):
            file.write(self.encode(block[:-1].split(b"\n"), not file.tell()))
        file.write(self.ending(file.tell()))


class JsonArray(JsonLines):
    """Still one document a line."""

    name = "json"

    def encode(self, documents: list[bytes], is_first: bool) -> bytes:
        first, *rest = documents
        return b",\n".join([b"[\n" + first, *rest] if is_first else [b"", *documents])

    def ending(self, length: int) -> bytes:
        return b"\n]\n" if length else b"[]\n"
