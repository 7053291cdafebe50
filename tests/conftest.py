import uuid

import pytest

from tests.support.server import serving


@pytest.fixture(scope="session")
def server():
    with serving() as served:
        yield served
        assert served.log() == ""


@pytest.fixture
def url(server):
    """The base URL of a fresh scope on the shared server."""
    return f"{server.url}/scope/{uuid.uuid4().hex}"


@pytest.fixture
def anyio_backend():
    return "asyncio"
