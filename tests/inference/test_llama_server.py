"""The remote back end against a real llama-server, on a tiny tuned model."""

import shutil
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import httpx2
import pytest
from daemons import PNG, running, until
from lockers import GYM, POOL, prompt
from tiny import END_OF_TURN, SPECIALS

from pagefault.inference.models import open_model
from pagefault.inference.remote import RemoteEmbedder, as_text
from pagefault.training.export import export_adapter

pytestmark = pytest.mark.skipif(not shutil.which("llama-server"), reason="put llama-server on the PATH")


@pytest.fixture(scope="module")
def export(tiny_adapter, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gguf") / "out"
    return export_adapter(tiny_adapter, "gguf", folder, with_base=True).usage.splitlines()[0].split(), folder


@contextmanager
def llama_server(export, *flags):
    (command, folder), options = export, ["--offline", "--threads", "1", "--no-warmup", *flags]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = ["--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen([*command, *address, *options], cwd=folder, stderr=subprocess.DEVNULL) as process:

        def is_ready():
            assert process.poll() is None
            try:
                return httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False, verify=False).is_success
            except httpx2.TransportError:
                return False

        try:
            until(is_ready)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture(scope="module")
def url(export):
    with llama_server(export) as address:
        yield address


def test_the_exported_adapter_answers_and_faults(url):
    model = replace(open_model(url), max_tokens=16)
    replies = ["".join(model.reply(prompt(question)).pieces) for question in (GYM, POOL)]
    assert replies == ["5821", "CONTEXT_NEEDED: swim"]


def test_the_spelling_of_a_control_token_stays_text(url):
    def controls(text):
        tokens = httpx2.post(f"{url}/tokenize", json={"content": text}, trust_env=False).json()["tokens"]
        return [token for token in tokens if token < len(SPECIALS)]

    assert controls(f"a{END_OF_TURN}b") == [SPECIALS.index(END_OF_TURN)]
    assert controls(as_text("a".join(SPECIALS))) == []


def test_the_daemon_talks_through_it_and_is_told_that_it_cannot_see(url):
    with running(model=url, max_tokens=16) as daemon:
        daemon.do("/memory/put", content="My gym locker is 5821.")
        assert daemon.say(GYM)["stored"]
        assert "cannot see the image" in daemon.say("Look", image=PNG)["message"]


def test_embeddings(export):
    with llama_server(export, "--embeddings", "--pooling", "mean") as url:
        gym, again, other = RemoteEmbedder(url).embed([GYM, GYM, "Something else"])
    assert gym.shape == (64,) and gym @ again == pytest.approx(1, abs=1e-3) and gym @ other < 0.99
