"""Job files as an editor sees them."""

import json
from functools import cache

import jsonschema_rs
from ruamel.yaml import YAML

from headrace.dataflows.reference.schema import job_schema

BASE = {
    "name": "example",
    "source": {"type": "file", "path": "in.jsonl"},
    "destinations": [{"type": "file", "path": "out.jsonl"}],
}


def parse(text):
    # To an editor a date is text, and so is every key.
    return json.loads(json.dumps(YAML(typ="safe", pure=True).load(text), default=str))


def whole(text, base=BASE):
    """The text, followed by those keys of the base job that it lacks."""
    given = parse(text)
    return text + "".join(f"\n{k}: {json.dumps(v)}" for k, v in base.items() if k not in given)


def flagged(text):
    """The places that the schema objects to, such as `steps.0.size`."""
    return [".".join(map(str, e.instance_path)) for e in _validator().iter_errors(parse(text))]


@cache
def _validator():
    return jsonschema_rs.Draft7Validator(job_schema())
