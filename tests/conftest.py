import gzip
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

from devtools.kafka import broker
from devtools.registry import schema_registry
from tests.support.kafka import Kafka
from tests.support.opensearch import opensearch, opensearch_url  # noqa: F401
from tests.support.project import Project

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data in ../shared/data is absent")
    return SHARED_DATA


@pytest.fixture(scope="session")
def corpus(shared_data):
    """The lines of the arXiv listings."""
    return gzip.decompress((shared_data / "arxiv_daily.jsonl.gz").read_bytes()).split(b"\n")[:-1]


@pytest.fixture(scope="session")
def brokers():
    with broker() as address:
        yield address


@pytest.fixture(scope="session")
def registry_url():
    with schema_registry() as url:
        yield url


@pytest.fixture
def kafka(brokers):
    with Kafka(brokers, f"test-{uuid.uuid4().hex[:8]}") as helper:
        yield helper


@pytest.fixture
def project(tmp_path):
    with Project(tmp_path) as folder:
        yield folder
