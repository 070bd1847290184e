"""`python -m headrace.console.metrics_page > docs/metrics.md` writes the metrics' reference."""

from headrace.console.metrics import METRICS, MOST_PARTITIONS
from headrace.operators.measures import MOST_CAUSES

_INTRODUCTION = f"""\
# Metrics

`headrace run job.yaml --http 8080` serves these at `/metrics`, for all workers together. They count
what has been committed, and start from zero with each run. [Monitoring](monitoring.md) says how to
use them. This page is written by `python -m headrace.console.metrics_page`.

Labels are bounded: the first {MOST_PARTITIONS:,} Kafka partitions are listed and no file is, and \
after {MOST_CAUSES} causes
of dead letters, further error types are counted as `other`."""


def reference() -> str:
    lines = [_INTRODUCTION]
    for title, definitions in METRICS.items():
        lines += ["", f"## {title}", "", "| Name | Type | Labels | Meaning |", "|---|---|---|---|"]
        for each in definitions:
            labels = ", ".join(f"`{label}`" for label in each.labels)
            lines.append(f"| `{each.full_name}` | {each.kind} | {labels} | {each.meaning} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(reference())
