import json
import re

from devtools import reference
from headrace.dataflows.reference.schema import job_schema
from tests.docs.manual import ROOT


def test_the_generated_files_are_current():
    advice = "run `make reference`"
    assert (ROOT / "docs/reference.md").read_text() == reference.page(), advice
    assert json.loads((ROOT / "docs/job.schema.json").read_text()) == job_schema(), advice


def test_every_model_and_key_has_a_docstring():
    schema = job_schema()
    bare = [
        f"{name} {key}"
        for name, model in {"Job": schema, **schema["definitions"]}.items()
        if "description" in model
        for key, part in {"": model, **model["properties"]}.items()
        if part.get("description") == ""
    ]
    assert bare == []


def test_values_are_given_as_a_job_file_writes_them():
    rows = {
        key: rest for key, *rest in re.findall(r"\| `(\S+)` \| (.*?) \| (.*?) \|", reference.page())
    }
    assert rows["commit_interval"] == ["duration from 10ms to 1m", "`100ms`"]
    assert rows["max_record_size"] == ["size up to 512MiB", "`16MiB`"]
    assert rows["ignore"] == ["field, or a list", ""]
    assert rows["paging.type"] == ["`cursor`, `link`, `offset` or `page`", "required"]
