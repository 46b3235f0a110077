import os
import shutil
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
import schemathesis
from daemons import running
from hypothesis import HealthCheck, Phase, given, settings, strategies

from pagefault.kernel import PagefaultError
from pagefault.runtime import models
from pagefault.server import peers
from pagefault.server.daemon import access_for

TOKEN = "0123456789abcdef"
NOBODY = 65534


def test_a_foreign_host_or_origin_is_refused(daemon):
    foreign = [
        {"host": "example.com"},
        {"host": "localhost.example.com"},
        {"host": "example.com@localhost"},
        {"origin": "https://example.com"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
    ]
    statuses = [daemon.post("/turn", json={"text": "Hi"}, headers=each).status_code for each in foreign]
    assert statuses == [403] * len(foreign)
    assert daemon.timeline() == []
    assert daemon.get("/status", headers={"origin": daemon.url}).status_code == 200


def test_a_token_guards_the_api_but_not_the_page(api):
    with running(model=api.model, token=TOKEN) as daemon:
        tried = [{}, {"authorization": "Bearer wrong"}, {"authorization": f"Bearer {TOKEN}"}]
        assert [daemon.get("/timeline", headers=each).status_code for each in tried] == [401, 401, 200]
        assert "default-src 'self'" in daemon.get(daemon.url).headers["content-security-policy"]


@pytest.fixture(params=["linux", "darwin"])
def platform(request, monkeypatch):
    """The Mac's way of looking works on Linux too."""
    if request.param == "linux" != sys.platform:
        pytest.skip("only Linux has a socket table")
    monkeypatch.setattr(peers, "sys", SimpleNamespace(platform=request.param))


@pytest.mark.skipif(os.geteuid() or not shutil.which("curl"), reason="needs curl, and root")
def test_another_account_gets_nothing_without_the_token(api, platform):
    def fetch(daemon, user, header="X-None: none"):
        command = ["curl", "-qs", "--noproxy", "*", "-H", header, f"{daemon.url}/v1/timeline"]
        return subprocess.check_output(command, user=user, cwd="/", text=True)

    with running(model=api.model) as daemon:
        daemon.say("My gym locker is 5821.")
        assert "5821" in fetch(daemon, 0) and "5821" in fetch(daemon, 0, "X-Forwarded-For: 192.0.2.1")
        assert "only programs of the account that started it" in fetch(daemon, NOBODY)
    with running(model=api.model, token=TOKEN) as daemon:
        assert "5821" in fetch(daemon, NOBODY, f"Authorization: Bearer {TOKEN}")


@pytest.mark.parametrize(
    ("listening", "calling"), [("127.0.0.1",) * 2, ("::1",) * 2, ("127.0.0.1", "::ffff:127.0.0.1")]
)
def test_a_socket_is_known_as_this_accounts_while_it_is_open(platform, monkeypatch, listening, calling):
    try:
        listener = socket.create_server(
            (listening, 0), family=socket.AF_INET6 if ":" in listening else socket.AF_INET
        )
        caller = socket.create_connection((calling, listener.getsockname()[1]))
    except OSError:
        pytest.skip("this machine has no IPv6")
    with listener, caller, listener.accept()[0] as accepted:
        ends = accepted.getpeername()[:2], accepted.getsockname()[:2]
        assert peers.is_own(*ends)
        with monkeypatch.context() as patch:
            patch.setattr(os, "geteuid", lambda: NOBODY - 1)
            assert not peers.is_own(*ends)
        caller.close()
        assert not peers.is_own(*ends)


def test_serving_beyond_loopback_needs_a_token(monkeypatch):
    monkeypatch.setenv("PAGEFAULT_TOKEN", "short")
    for host, names in (("0.0.0.0", ()), ("127.0.0.1", ["laptop.example"])):
        with pytest.raises(PagefaultError, match="needs a token"):
            access_for(host, names)
    monkeypatch.setenv("PAGEFAULT_TOKEN", TOKEN)
    assert "laptop.example" in access_for("0.0.0.0", ["Laptop.example"]).hosts


def test_no_path_leaves_its_folder(daemon, pagefault_home):
    paths = ["/v1/media/..%2fmemory.db", "/v1/media/memory.db", "/web/..%2fapp.py", "/web/%2e%2e/app.py"]
    paths.append(f"/v1/models/report?adapter={pagefault_home}")
    assert [daemon.get(daemon.url + path).status_code for path in paths] == [404] * len(paths)


def test_a_bad_request_gets_a_clear_4xx(daemon):
    cases = [
        (b'{"text": " "}', 422, "body.text: it is blank"),
        (b'{"text": "half an emoji \\ud83d"}', 422, "body.text"),
        (b'{"text": "Hi", "txet": 1}', 422, "body.txet"),
        (b'{"text": "Hi"', 422, "JSON"),
        (b'{"text": "%b"}' % (b"a" * 100_001), 422, "at most 100000 characters"),
        (b"[" * 100_000, 400, "parsing"),
        (b" " * 16_000_001, 413, "Too Large"),
    ]
    for body, status, cause in cases:
        response = daemon.post("/turn", content=body, headers={"content-type": "application/json"})
        assert response.status_code == status and cause in response.text
    assert "A scope is a name" in daemon.post("/turn?scope=", json={"text": "Hi"}).text


def test_schemathesis_finds_no_server_error(daemon, api, monkeypatch):
    # Whatever name is made up, only the stand-in is ever contacted.
    model = models.open_model(api.model)
    monkeypatch.setattr(models, "open_model", lambda *names: model)
    monkeypatch.setattr(models, "open_skeleton", lambda name: None)
    schema = schemathesis.openapi.from_dict(daemon.get(f"{daemon.url}/openapi.json").json())
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) > 20
    examples = int(os.environ.get("PAGEFAULT_FUZZ_EXAMPLES", 8))
    options = {"deadline": None, "database": None, "derandomize": True, "phases": [Phase.generate]}

    @settings(max_examples=examples, suppress_health_check=list(HealthCheck), **options)
    @given(strategies.data())
    def check(operation, data):
        mode = data.draw(strategies.sampled_from(schemathesis.GenerationMode))
        case = data.draw(operation.as_strategy(generation_mode=mode))
        response = case.call(base_url=daemon.url)
        assert response.status_code < 500 and '"status": 500' not in response.text, case.as_curl_command()
        if response.status_code != 405 and response.headers["content-type"] == ["application/json"]:
            case.validate_response(response, checks=[schemathesis.checks.response_schema_conformance])

    for operation in operations:
        daemon.set(privacy="persistent", model=api.model)
        check(operation)
