"""`headrace reset`."""

from headrace.cli.common import JobFile, Yes, confirm, load


def reset(job_file: JobFile, yes: Yes = False) -> None:
    """Start a job afresh: forget its positions, counts and fingerprints."""
    import headrace.dataflows as dataflows

    job = load(job_file)
    context, ledger = job.connect()
    effects = [f"empty its ledger ({ledger}), so the next run delivers everything again"]
    if job.source.uses_kafka:
        effects.append(f"delete the offsets of the consumer group {context.kafka.group}")
    if context.own_files:
        effects.append("rename its output files to NAME.before-reset-TIME")
    if job.uses_kafka:
        effects.append("leave what it has written to Kafka where it is")
    effects.append("drop the redrives and replays that it has not finished")
    if job.is_dataset:
        effects = [
            "forget its status and any unfinished build",
            "leave what is published until the next run replaces it",
        ]
    confirm(f"Resetting {job.name} will:", effects, yes)
    print(*dataflows.reset(job), f"{job.name} has been reset.", sep="\n")
