"""The examples that cannot run here: why not, and what is checked instead."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ruamel.yaml import YAML

from devtools import programs
from tests.docs.commands import assert_real
from tests.docs.manual import ROOT


def _call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def _command(example, reader):
    assert_real(example.text)


def _install(example, reader):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    [target] = shlex.split(example.text)[2:]
    assert target[0] == "."
    assert set(re.findall(r"\w+", target)) <= extras.keys()


def _container(example, reader):
    """Its files, services and pods exist, and the client, if it is installed, knows its options."""
    ours, _, inside = example.text.partition(" headrace ")
    if not inside.startswith("."):
        assert_real(f"headrace {inside}")
    words = shlex.split(ours if "exec" in ours else example.text)
    for path in re.findall(r"\b(?:docker|examples)/[\w./]+", example.text):
        assert (ROOT / path).exists()
    yaml = YAML(typ="safe", pure=True)
    if service := re.search(r"compose (?:exec|stop|start) (\w+)", ours):
        assert service[1] in yaml.load(ROOT / "docker/compose.yaml")["services"]
    if pod := re.search(r"(\w+)-0\b", ours):
        *_, stateful_set = yaml.load_all(ROOT / "docker/kubernetes.yaml")
        assert pod[1] == stateful_set["metadata"]["name"]
    if words[1] == "compose":
        words = ["docker-compose", *words[2:]]
    if client := (words[0] == "docker-compose" and programs.compose()) or shutil.which(words[0]):
        # Asked only for its help, and told of no engine or cluster.
        nowhere = {"DOCKER_HOST": f"unix://{reader.folder}/none", "KUBECONFIG": os.devnull}
        at = next(n for n, word in enumerate(words) if word in _VERBS) + 1
        _call(client, *words[1:at], "--help", *words[at:], env=os.environ | nowhere)


_VERBS = {"build", "run", "up", "exec", "stop", "start", "down", "apply", "port-forward", "delete"}


def _dockerfile(example, reader):
    # An image built on this machine has no tag, and a sample package no version.
    unpinned = ["--ignore=DL3006", "--ignore=DL3013", "--failure-threshold=warning"]
    _call(Path(sys.executable).with_name("hadolint"), *unpinned, "-", input=example.text)


def _loads(example, reader):
    reader.load(example.text)


def _script(example, reader):
    name = re.search(r"examples/([\w-]+)/run", example.text)[1]
    assert os.access(ROOT / "examples" / name / "run", os.X_OK)
    in_a_test = re.compile(f'"examples" / "{name}".*/ "run"', re.DOTALL)
    assert (ROOT / f"tests/examples/test_{name.replace('-', '_')}.py").exists() or any(
        in_a_test.search(path.read_text()) for path in (ROOT / "tests").rglob("test_*.py")
    )


class Exemption(NamedTuple):
    pattern: str
    reason: str
    check: Callable


EXEMPT = [
    Exemption("^read -> ", "It is a drawing.", lambda example, reader: None),
    Exemption("^make test", "It is what runs this.", _command),
    Exemption(
        "^make (?!test)",
        "It works in the clone. Other tests run the demo, the servers, chaos and the benchmarks.",
        _command,
    ),
    Exemption(r"examples/[\w-]+/run", "A test of its own runs it.", _script),
    Exemption("^pip install", "It changes the environment; test_install.py has its own.", _install),
    Exemption("^docker ", "It needs a Docker engine.", _container),
    Exemption("^FROM headrace", "It needs a Docker engine.", _dockerfile),
    Exemption("^kubectl ", "It needs a Kubernetes cluster.", _container),
    Exemption("--hosts 10", "It needs three machines. test_hosts.py uses loopback.", _command),
    Exemption("SASL_SSL", "It needs the reader's cluster. test_security.py sets one up.", _loads),
]


def find(example):
    return next((each for each in EXEMPT if re.search(each.pattern, example.text)), None)
