import pytest
from daemons import running
from standin import StandIn


@pytest.fixture
def api():
    with StandIn() as standin:
        yield standin


@pytest.fixture
def daemon(api):
    """A daemon whose model is the stand-in."""
    with running(model=api.model) as client:
        yield client
