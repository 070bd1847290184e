"""Headrace as a user gets it: installed outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from headrace.dataflows.reference.schema import job_schema
from tests.support.project import counts

ROOT = Path(__file__).parents[1]
FOLDERS = ["cli", "connectors", "console", "core", "dataflows", "operators", "processors", "state"]
DEMO_COUNTS = {"delivered": 3, "duplicate": 2, "filtered": 1, "dead_lettered": 2}


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree's source, committed to a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    for name in FOLDERS:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Source"]):
        call("git", *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    call(sys.executable, "-m", "build", "--outdir", folder, repository)
    return next(folder.glob("*.whl"))


def test_the_wheel_has_every_module_and_nothing_generic(wheel):
    names = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    source = [path for name in FOLDERS for path in (ROOT / name).rglob("*.py")]
    source += [path for path in (ROOT / "console/static").rglob("*") if path.is_file()]
    expected = {f"headrace/{path.relative_to(ROOT)}" for path in source}
    assert names == expected | {f"headrace/{name}/py.typed" for name in FOLDERS}


def new_environment(folder, *arguments):
    venv.create(folder, symlinks=True)
    call(sys.executable, "-m", "pip", "--python", folder, "install", "--no-compile", *arguments)
    return folder


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    """With its declared dependencies: no extras, and nothing that is for development."""
    folder = tmp_path_factory.mktemp("environment")
    return new_environment(folder, "-c", ROOT / "requirements-dev.txt", wheel)


@pytest.fixture
def from_git(repository, tmp_path):
    folder = new_environment(tmp_path / "environment", "--no-deps", f"git+{repository.as_uri()}")
    packages = next(folder.glob("lib/*/site-packages"))
    (packages / "dependencies.pth").write_text(str(Path(pytest.__file__).parents[1]))
    return folder


@pytest.mark.parametrize("way", ["from_wheel", "from_git"])
def test_a_job_runs_from_an_install(way, request, tmp_path):
    environment = request.getfixturevalue(way)
    job = shutil.copytree(ROOT / "examples/demo", tmp_path / "job")
    printed = call(
        environment / "bin/headrace", "run", "job.yaml", "--json", "--workers", 2, cwd=job
    )
    assert counts(json.loads(printed)) == DEMO_COUNTS
    where = "import headrace.core; print(headrace.core.__file__)"
    assert call(environment / "bin/python", "-c", where, cwd=job).startswith(str(environment))


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("demo", "read 8 delivered 3 duplicate 2 filtered 1 dead-lettered 2"),
        ("nightly", "$ cat orders.jsonl {"),
        ("tenants", "read 7 delivered 4 duplicate 3"),
    ],
)
def test_an_example_needs_only_its_folder_and_the_wheel(name, shown, from_wheel, kafka, tmp_path):
    copy = shutil.copytree(ROOT / "examples" / name, tmp_path / name)
    path = f"{from_wheel / 'bin'}{os.pathsep}{os.defpath}"
    variables = {"PATH": path, "JOB": kafka.name, "KAFKA_BROKERS": kafka.brokers}
    assert shown in " ".join(call(copy / "run", env=variables, cwd=tmp_path).split())


def test_the_schema_needs_no_extras(from_wheel, tmp_path):
    printed = call(from_wheel / "bin/headrace", "schema", cwd=tmp_path)
    assert json.loads(printed) == job_schema()
