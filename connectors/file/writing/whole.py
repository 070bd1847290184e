"""A dataset's file, which is built out of sight and then replaced in one step."""

import logging
import shutil
from dataclasses import dataclass
from hashlib import file_digest
from pathlib import Path

import msgspec
import xxhash
from msgspec import Struct

from headrace.connectors.file import paths
from headrace.connectors.file.writing import durable
from headrace.connectors.file.writing.layouts import Layout
from headrace.core.errors import DestinationError
from headrace.core.identity import SHARDS

log = logging.getLogger(__name__)


class _Receipt(Struct):
    """Written before a file is put in place. By it the dataset knows its own from any other."""

    edition: str
    digest: str
    earlier: str | None
    """The digest of the dataset's file that is there until this one is."""
    format: int = 1


@dataclass
class WholeFile:
    path: Path
    folder: Path
    """In the state folder, for this file alone."""

    def staged(self, edition: str) -> Path:
        """JSON Lines, with a part for each worker."""
        return self.folder / edition / ".rows.staged"

    def check(self) -> None:
        durable.require_regular(self.path)
        durable.require_writable(self._copy("any"))

    def publish(self, edition: str, layout: Layout) -> None:
        parts = [paths.part(self.staged(edition), worker) for worker in range(SHARDS)]
        if not parts[0].exists():
            fix = "Build the dataset again with `headrace reset` and `headrace run`."
            raise DestinationError(f"the rows for {self.path} are gone from {parts[0]}. {fix}")
        target, copy = self.path.resolve(), self._copy(edition)
        durable.make_folder(target.parent)
        with copy.open("wb") as file:
            layout.render([part for part in parts if part.exists()], file)
            durable.sync(file)
        earlier = self._own_digest()
        if target.exists():
            shutil.copymode(target, copy)
            if not earlier and target.stat().st_size:
                shutil.copy2(target, kept := durable.name_aside(self.path))
                log.warning("%s was not as this dataset left it, and is kept as %s", target, kept)
        receipt = _Receipt(edition, _digest(copy), earlier)
        durable.replace(self.folder / "receipt", msgspec.json.encode(receipt))
        durable.move(copy, target)

    def is_published(self, edition: str) -> bool:
        receipt = self._receipt()
        return bool(receipt and receipt.edition == edition and self._own_digest() == receipt.digest)

    def discard(self, edition: str) -> None:
        self._copy(edition).unlink(missing_ok=True)
        if (staging := self.staged(edition).parent).exists():
            shutil.rmtree(staging)

    def delete(self) -> None:
        if self._own_digest():
            self.path.resolve().unlink()
        elif self._receipt() and self.path.exists():
            log.warning("%s is not as this dataset left it, so it stays", self.path)
        if self.folder.exists():
            shutil.rmtree(self.folder)

    def _copy(self, edition: str) -> Path:
        real = self.path.resolve()
        return real.with_name(f".{real.name}.{edition}")

    def _receipt(self) -> _Receipt | None:
        path = self.folder / "receipt"
        return msgspec.json.decode(path.read_bytes(), type=_Receipt) if path.exists() else None

    def _own_digest(self) -> str | None:
        """That of the file in place, if the dataset put it there."""
        if not ((receipt := self._receipt()) and self.path.is_file()):
            return None
        digest = _digest(self.path)
        return digest if digest in (receipt.digest, receipt.earlier) else None


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, xxhash.xxh3_128).hexdigest()
