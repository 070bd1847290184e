"""What a source's plan changes in the ledger."""

from collections.abc import Sequence

from headrace.connectors.context import Context
from headrace.connectors.source import Source, Split
from headrace.state import entries
from headrace.state.entries import Progress


def adopt(
    source: Source, context: Context, splits: Sequence[Split], progress: Progress
) -> dict[str, bytes | None]:
    """Changes `progress`, and returns the same changes as entries. None deletes one."""
    changes: dict[str, bytes | None] = {}
    for name in source.obsolete(context, splits, progress):
        del progress.splits[name]
        changes |= dict.fromkeys([f"split/{name}", *progress.forget(name)])
    for split in splits:
        if split.anew:
            changes |= dict.fromkeys(progress.forget(split.name))
        elif split.rewind_to is not None:
            changes |= progress.rewind(split.name, split.rewind_to)
        if progress.splits.get(split.name) != split.entry:
            progress.splits[split.name] = split.entry
            changes[f"split/{split.name}"] = entries.encode(split.entry)
    return changes
