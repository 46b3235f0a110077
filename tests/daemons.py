"""Daemons on ports of their own: in this process for speed, or as the real command."""

import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager

import httpx2
import pytest
from commands import COMMAND
from standin import StandIn

from pagefault.kernel.files import home
from pagefault.runtime.engine import Engine
from pagefault.runtime.settings import Settings
from pagefault.runtime.worker import Source
from pagefault.server.daemon import make_server
from pagefault.server.guard import Access

PNG = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="  # noqa: E501


class Client(httpx2.Client):
    def __init__(self, url, engine=None):
        super().__init__(base_url=f"{url}/v1", timeout=120, trust_env=False, verify=False)
        self.url, self.engine = url, engine

    def read(self, path, **params):
        return self.get(path, params=params).raise_for_status().json()

    def do(self, path, **body):
        return self.post(path, json=body).raise_for_status().json()

    def set(self, **changes):
        return self.put("/settings", json=changes).raise_for_status().json()

    @contextmanager
    def streaming(self, text, **body):
        with self.stream("POST", "/turn", json={"text": text, **body}) as response:
            lines = response.raise_for_status().iter_lines()
            yield (json.loads(line[5:]) for line in lines if line.startswith("data:"))

    def events(self, text, **body):
        with self.streaming(text, **body) as events:
            return list(events)

    def say(self, text, **body):
        return self.events(text, **body)[-1]

    def timeline(self):
        return [message["content"] for message in self.read("/timeline", limit=200)["messages"]]


def first(events, kind):
    return next(event for event in events if event["type"] == kind)


def until(condition):
    """Wait for another thread or process. The limit only keeps a broken run from hanging."""
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
    return value


def on_disk():
    return b"".join(
        file.read_bytes() for file in home().rglob("*") if file.is_file() and file.suffix != ".lock"
    )


@contextmanager
def running(*, token=None, embedder=None, **settings):
    source = Source(home() / "memory.db", "user:default", embedder)
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        Engine(source, Settings(**{"forming": False} | settings)) as engine,
    ):
        server = make_server(engine, Access(token=token))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with Client(f"http://127.0.0.1:{listener.getsockname()[1]}", engine) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def api():
    with StandIn() as standin:
        yield standin


@pytest.fixture
def daemon(api):
    """A daemon whose model is the stand-in."""
    with running(model=api.model) as client:
        yield client


@contextmanager
def spawned(*arguments):
    command = [*COMMAND, "serve", "--port", "0", "--embedder", "none", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            assert line.startswith("Serving on "), line + process.stderr.read()
            with Client(line.split()[-1]) as client:
                yield process, client
        finally:
            process.terminate()
