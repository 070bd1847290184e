"""`headrace check`."""

from typing import TYPE_CHECKING

from headrace.cli.common import JobFile, load

if TYPE_CHECKING:
    from headrace.dataflows import Job


def check(job_file: JobFile) -> None:
    """Check a job file and what it names, and list what it needs of Kafka. Changes nothing."""
    from headrace.core.step import step_names
    from headrace.dataflows.modes import examine
    from headrace.dataflows.repair.members import one_each

    job = load(job_file)
    _print_needs(job)  # First, since it is most wanted when the check fails.
    splits, described = examine(job)
    context, ledger = job.connect()
    waiting = sum(max(split.end - split.resume.mark, 0) for split in splits)
    count = len(one_each(job.source, context, splits))
    kind = {"offsets": "partition", "bytes": "file"}.get(job.source.unit, "part")
    steps = [name for name, s in zip(step_names(job.steps), job.steps, strict=True) if s.enabled]
    dedup = "off"
    if job.dedup:
        dedup = ", ".join(job.dedup.fields or ["the whole document"])
        dedup += f", by key {job.dedup.key}" if job.dedup.key else ""
        if near := job.dedup.near:
            dedup += f"; {near.action}s near-duplicates of {near.field} from {near.threshold}"
    facts = {
        "source": described or f"{count:,} {kind}(s) with {waiting:,} {job.source.unit} to read",
        "dedup": dedup,
        "steps": ", ".join(steps) or "none",
        "destinations": ", ".join(map(str, job.destinations)),
        "dead letters": job.outputs[-1],
    }
    facts |= {"duplicates": job.duplicates} if job.duplicates else {}
    facts |= (
        {"dataset": f"invalid rows: {job.invalid_rows}"} if job.is_dataset else {"ledger": ledger}
    )
    print(f"{job.name} is ready to run")
    for name, fact in facts.items():
        print(f"  {name:14}{fact}")
    for split in splits:
        if split.warning:
            print(f"Note: {split.warning}")


def _print_needs(job: "Job") -> None:
    from headrace.dataflows.needs import needs

    if not (found := needs(job)):
        return
    names = [f"{need.resource} {need.name}{'*' * need.is_prefix}" for need in found]
    width = max(map(len, names))
    print(f"{job.name} needs these of Kafka, with these ACLs where they are enforced")
    for name, need in zip(names, found, strict=True):
        print(f"  {name:{width}}  {need.role:14}{', '.join(need.operations)}")
        if need.settings:
            print(f"    with {', '.join(need.settings)}")
    print(flush=True)
