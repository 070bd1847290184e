"""`headrace schema`."""


def schema() -> None:
    """Print the job file's JSON Schema, for editors."""
    import json

    from headrace.dataflows.reference.schema import job_schema

    print(json.dumps(job_schema(), indent=1))
