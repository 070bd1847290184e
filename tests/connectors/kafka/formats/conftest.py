import uuid

import pytest

from tests.connectors.kafka.formats.support import Topic
from tests.support.relay import Relay


@pytest.fixture
def relay(registry_url):
    with Relay(registry_url) as proxy:
        yield proxy


@pytest.fixture
def topic(relay):
    return Topic(f"test-{uuid.uuid4().hex[:8]}", relay.url)
