import openai
import pytest
from browsing import browser, page  # noqa: F401  (Fixtures.)
from daemons import api, daemon  # noqa: F401  (Fixtures.)


def pytest_collection_modifyitems(items):
    """The one browser keeps an event loop running on the main thread, so its tests come last."""
    items.sort(key=lambda item: "browser" in getattr(item, "fixturenames", ()))


@pytest.fixture
def client(request):
    url = f"{request.getfixturevalue('daemon').url}/v1"
    # Strict, so that each reply is checked against the package's types, which follow OpenAI's spec.
    with openai.OpenAI(
        base_url=url, api_key="none", max_retries=0, _strict_response_validation=True
    ) as official:
        yield official
