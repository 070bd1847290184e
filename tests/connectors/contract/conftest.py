from contextlib import ExitStack

import pytest

from tests.connectors.contract.place import Place, install


@pytest.fixture
def place(request):
    with ExitStack() as stack:
        yield Place(request, stack)


@pytest.fixture(scope="session")
def site_packages(tmp_path_factory):
    return install(tmp_path_factory.mktemp("site-packages"))
