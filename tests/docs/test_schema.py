"""The schema agrees with the loader. The manual's own jobs are held against it as they are run."""

import json

import jsonschema_rs
import pytest
from ruamel.yaml import YAML

from headrace.core import ConfigError
from headrace.dataflows import Job
from headrace.dataflows.reference.schema import job_schema
from tests.connectors.contract.place import install
from tests.docs import jobs
from tests.docs.manual import ROOT

JOB_FILES = [
    str(path.relative_to(ROOT))
    for folder in ("examples", "docker")
    for path in sorted((ROOT / folder).rglob("*.yaml"))
    if "\ndestinations:" in path.read_text()
]
KAFKA = "kafka: {brokers: b}\n"
OWN = """
from headrace.core import ErrorHandler
from headrace.processors.python import PythonStep as Own
from headrace.processors.rules.field_transforms import Default
from headrace.processors.rules.constraints import Range

def step(doc): ...

class Handler(ErrorHandler):
    n: int
    def handle(self, failure, state): ...
"""


def rules(text):
    return f"steps: [{{type: rules, {text}}}]"


@pytest.fixture
def load(tmp_path, monkeypatch):
    for name, value in {"N": "2", "SWITCH": "false", "TYPE": "chunk", "ORDER": "any"}.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "own.py").write_text(OWN)
    (tmp_path / "reply.json").write_text('{"type": "object"}')

    def load(text):
        (tmp_path / "job.yaml").write_text(text)
        return Job.from_yaml(tmp_path / "job.yaml")

    return load


def test_it_is_a_schema():
    jsonschema_rs.meta.validate(job_schema())


@pytest.mark.parametrize("name", JOB_FILES)
def test_the_job_files_in_the_repository_are_valid(name):
    assert jobs.flagged((ROOT / name).read_text()) == []


def test_the_job_for_kubernetes_is_valid():
    config, *_ = YAML(typ="safe", pure=True).load_all(ROOT / "docker/kubernetes.yaml")
    assert jobs.flagged(config["data"]["job.yaml"]) == []


@pytest.mark.parametrize(
    "text",
    [
        "dedup: false",
        "dedup:",
        "dedup: {fields: title, scope: [$headers.tenant], ttl: 30d, near: {field: text}}",
        "{commit_interval: 250ms, hang_timeout: 90, max_record_size: 1.5 MB, max_memory: 2GiB}",
        "failure_ceiling: false\ncircuit_breaker: {patience: 2h}",
        "dedup: ${SWITCH}\norder: ${ORDER}\ncommit_interval: ${N}s\nmax_memory: ${SIZE:-1GB}",
        "steps: [{type: chunk, size: '${N}0', enabled: '${SWITCH}'}, {type: '${TYPE}', size: 9}]",
        "steps: [{call: 'own:step', retry: {delay: 1s}}, {type: 'own:Own', call: 'own:step'}]",
        "steps: [{type: llm, task: extract, url: 'http://h', model: m, prompt: '{{ a }}',"
        " schema: reply.json, temperature: null}]",
        "error_handlers: [retry, {name: logging, params: {level: INFO}}, {name: simple, params: },"
        " {name: 'own:Handler', params: {n: 1}}]",
        rules("validations: {field: {a: {NotBlank: , Choice: [x], 'own:Range': {min: 1}}}}"),
        rules("validations: {field: {a: [{Regex: '^a'}, {Regex: b}]}, record: {ItemCount: 2}}"),
        rules("transforms: {field: {a: [{plugin: 'own:Default', value: 1}, {plugin: trim}]}}"),
        rules("transforms: {record: [{plugin: concat, fields: a, as: b}]}"),
        "source: {type: file, path: a.csv, types: {year: int}, columns: year}",
        "source: {type: api, url: 'http://h', paging: {type: page}, params: {n: 1, m: [a, true]}}",
        "kafka: {brokers: [a, b]}\nsource: {type: kafka, topics: t, start: 2026-03-01T08:00:00Z}",
        KAFKA + "source: {type: kafka, topics: t, format: avro, schema_registry: 'http://h'}",
        "destinations: [{type: search, path: i, fields: [title]}]",
        "destinations: [{type: search, path: i, fields: {title: 3}}]",
        "destinations: [{type: elasticsearch, url: 'http://h', index: i, api_key: 12345}]",
    ],
)
def test_what_loads_is_not_flagged(text, load):
    text = json.dumps(jobs.BASE | jobs.parse(text))
    load(text)
    assert jobs.flagged(text) == []


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("destination: []", ""),
        ("destinations: []", "destinations"),
        ("destinations: {type: file, path: out.jsonl}", "destinations"),
        ("destinations: [{type: file, path: o.jsonl, topic: t}]", "destinations.0"),
        (
            "destinations: [{type: file, path: o.jsonl, rotate: {size: big}}]",
            "destinations.0.rotate",
        ),
        ("source: {path: in.jsonl}", "source"),
        ("source: {type: flie, path: in.jsonl}", "source.type"),
        ("source: {type: file, path: a.csv, types: {year: intger}}", "source.types.year"),
        (KAFKA + "source: {type: kafka}", "source"),
        (KAFKA + "source: {type: kafka, topics: t, start: begining}", "source.start"),
        ("dedup: {field: title}", "dedup"),
        ("dedup: {ttl: 30 days}", "dedup"),
        ("dedup: {near: {field: text, threshold: 80}}", "dedup"),
        ("order: none", "order"),
        ("commit_interval: 100", "commit_interval"),
        ("steps: [{name: a}]", "steps.0"),
        ("steps: [{call: 'own:step', retries: 3}]", "steps.0"),
        ("steps: [{type: chunk, size: 0}]", "steps.0.size"),
        ("steps: [{type: chunk, size: many}]", "steps.0.size"),
        ("error_handlers: [retyr]", "error_handlers.0"),
        ("error_handlers: [{name: retry, attempts: 3}]", "error_handlers.0"),
        ("error_handlers: [{name: retry, params: {tries: 3}}]", "error_handlers.0.params"),
        (rules("validations: {field: {a: {NotEmpty: {}}}}"), "steps.0.validations"),
        (rules("validations: {field: {a: {Length: {maximum: 3}}}}"), "steps.0.validations"),
        (rules("validations: {record: {NotBlank: {}}}"), "steps.0.validations"),
        (rules("transforms: {record: [{plugin: trim}]}"), "steps.0.transforms.record.0.plugin"),
        (rules("transforms: {field: {a: [{plugin: cast}]}}"), "steps.0.transforms.field.a.0"),
    ],
)
def test_a_mistake_is_flagged_in_its_place(text, place, load):
    text = jobs.whole(text)
    with pytest.raises(ConfigError):
        load(text)
    [flagged] = jobs.flagged(text)
    assert flagged.startswith(place)


def test_it_knows_installed_plugins(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(install(tmp_path))
    validator = jsonschema_rs.Draft7Validator(job_schema())
    source = {"type": "table", "path": "papers.db"}
    assert not validator.is_valid(jobs.BASE | {"source": source})
    assert validator.is_valid(jobs.BASE | {"source": source | {"table": "papers"}})
