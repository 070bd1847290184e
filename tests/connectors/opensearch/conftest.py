from contextlib import ExitStack, closing

import pytest

from headrace.connectors.context import Context
from headrace.connectors.destination import DESTINATIONS
from headrace.core.identity import Dedup
from tests.support.relay import Relay


@pytest.fixture
def relay(opensearch_url):
    with Relay(opensearch_url) as proxy:
        yield proxy


@pytest.fixture
def context(tmp_path):
    return Context("job", tmp_path, 1 << 24, dedup=Dedup(key="id"))


@pytest.fixture
def build(opensearch):
    return lambda **settings: DESTINATIONS.build(opensearch.destination(**settings))


@pytest.fixture
def open_index(build, context):
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(closing(build(**settings).open(context, 0)))
