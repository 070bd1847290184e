"""What an index's folder holds, and the manifests that say which of it counts.

    MANIFEST            what readers get      staged-EDITION      a dataset's next build
    words-ID/           the engine's index    vectors-ID.sqlite   the vectors

An index is replaced by building its parts beside the old ones and then swapping the manifest.
"""

import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from headrace.connectors.file.writing import durable
from headrace.core.search import StoreError

FORMAT = 2
PUBLISHED = "MANIFEST"

_PART = re.compile(r"(words-[0-9a-f]{32}|vectors-[0-9a-f]{32}\.sqlite)(-wal|-shm)?")
_MANIFEST = re.compile(rf"{PUBLISHED}|staged-[a-z0-9]+")


class Layout(Struct, frozen=True):
    """What is indexed. A change needs a new index of words."""

    fields: tuple[str, ...]
    facets: tuple[str, ...]
    splits_unspaced: bool = False
    """Each character of a script without spaces is a word. In format 1 a whole run was."""


class Manifest(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    job: str
    edition: str | None
    has_one_writer: bool
    words: Annotated[str, Meta(pattern=r"^words-[0-9a-f]{32}$")]
    vectors: Annotated[str, Meta(pattern=r"^vectors-[0-9a-f]{32}\.sqlite$")]
    layout: Layout
    weights: tuple[float, ...]
    language: str
    vector: str


class _Versioned(Struct):
    format: int


@contextmanager
def faults(folder: Path) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # Tantivy raises ValueError for all of its faults, and may panic on a damaged file.
        is_panic = type(error).__name__ == "PanicException"
        if not (is_panic or isinstance(error, OSError | ValueError | sqlite3.Error)):
            raise
        raise StoreError(f"the search index {folder} cannot be used: {error}") from error


def staged(edition: str) -> str:
    return f"staged-{edition}"


def read(folder: Path, name: str = PUBLISHED) -> Manifest | None:
    with faults(folder):
        try:
            text = (folder / name).read_bytes()
        except FileNotFoundError:
            return None
        if (found := msgspec.json.decode(text, type=_Versioned).format) not in (1, FORMAT):
            raise StoreError(
                f"the search index {folder} has format {found}, and this Headrace knows "
                f"up to {FORMAT}. Use the version that wrote it."
            )
        return msgspec.json.decode(text, type=Manifest)


def write(folder: Path, name: str, manifest: Manifest) -> None:
    durable.replace(folder / name, msgspec.json.encode(manifest))


def manifests(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if _MANIFEST.fullmatch(path.name)]


def parts(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if _PART.fullmatch(path.name)]


def sweep(folder: Path) -> None:
    """Remove the parts that no manifest names."""
    found = filter(None, (read(folder, path.name) for path in manifests(folder)))
    named = tuple(part for manifest in found for part in (manifest.words, manifest.vectors))
    for path in parts(folder):
        if not path.name.startswith(named):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
