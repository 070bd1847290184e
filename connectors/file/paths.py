"""How files are named: in the ledger, and as one worker's part."""

import os
import re
from pathlib import Path


def locate(folder: Path, given: str) -> Path:
    return Path(os.path.normpath(folder / os.path.expanduser(given)))


def with_any_case(pattern: str) -> str:
    """`*.csv` is to find `A.CSV` too, as on the systems that write such names."""
    found = re.search(r"[*?][^/\[\]]*?((?:\.[a-zA-Z0-9]+)+)$", pattern)
    if not found:
        return pattern
    either = (f"[{c.lower()}{c.upper()}]" if c.isalpha() else c for c in found[1])
    return pattern[: found.start(1)] + "".join(either)


def ledger_name(folder: Path, path: Path) -> str:
    """Relative where it can be, so that a job's folder may move."""
    name = path.relative_to(folder) if path.is_relative_to(folder) else path
    return os.fsencode(name).decode(errors="backslashreplace")


def part(path: Path, worker: int) -> Path:
    return path.with_stem(f"{path.stem}.part-{worker}") if worker else path


def set_aside(path: Path, when: str) -> Path:
    return path.with_name(f"{path.name}.before-reset-{when}")


def is_written_for(path: Path, destination: Path) -> bool:
    """Whether the path is the destination, one of its parts, or one that a reset set aside."""
    stem, suffix = re.escape(destination.stem), re.escape(destination.suffix)
    pattern = rf"{stem}(\.part-\d+(-\d{{6,}})?)?{suffix}(\.before-reset-.*)?"
    return bool(re.fullmatch(pattern, path.name)) and (
        path.parent.resolve() == destination.parent.resolve()
    )
