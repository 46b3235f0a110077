"""Starting and stopping the daemon."""

import os
import signal
import socket
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import psutil
import uvicorn
from filelock import FileLock, Timeout

from ..kernel import PagefaultError
from ..kernel.files import home, write_json
from ..runtime import waiting
from ..runtime.access import token_for
from ..runtime.engine import Engine
from ..runtime.settings import read_settings
from ..runtime.worker import Source
from .app import create_app
from .client import Daemon, address_file
from .guard import LOOPBACK_NAMES, Access

_EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}  # And how this machine then reaches itself.


def serve(
    source: Source,
    host: str,
    port: int,
    names: Iterable[str],
    changes: dict[str, Any],
    announce: Callable[[str], None],
) -> None:
    """Run until SIGINT or SIGTERM. `changes` are laid over the saved settings."""
    access = access_for(host, names)
    with _only_daemon(), _listen(host, port) as listener, Engine(source, read_settings()) as engine:
        engine.change(changes)
        waiting.recover(source.db, source.scope)
        daemon = Daemon(_EVERYWHERE.get(host, host), listener.getsockname()[1], str(source.db), access.token)
        server = make_server(engine, access)
        # Uvicorn passes a signal on when it has stopped, and the cache is then still to be saved.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: sys.exit(0))
        write_json(address_file(), asdict(daemon))
        announce(daemon.url)
        server.run([listener])


def make_server(engine: Engine, access: Access) -> uvicorn.Server:
    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            engine.cancel()  # Or it would wait for every stream to end by itself.
            await super().shutdown(sockets)

    app = create_app(engine, access)
    config = uvicorn.Config(
        app,
        ws="none",
        access_log=False,  # An address can hold what was searched for.
        proxy_headers=False,  # The guard goes by a connection's real address, which no header may change.
        log_level="warning",
        timeout_graceful_shutdown=5,
    )
    return Server(config)


def access_for(host: str, names: Iterable[str] = ()) -> Access:
    hosts = {host, *names}
    token = token_for(hosts)
    if host in _EVERYWHERE:
        addresses = (each for card in psutil.net_if_addrs().values() for each in card)
        hosts |= {each.address for each in addresses if each.family in (socket.AF_INET, socket.AF_INET6)}
        hosts.add(socket.gethostname())
    return Access(LOOPBACK_NAMES | {name.lower() for name in hosts}, token)


@contextmanager
def _only_daemon() -> Iterator[None]:
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        lock = FileLock(home() / "daemon.lock", timeout=1).acquire()
    except Timeout:
        raise PagefaultError(f"A daemon is running already for {home()}.") from None
    with lock:
        address_file().unlink(missing_ok=True)
        try:
            yield
        finally:
            address_file().unlink(missing_ok=True)


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise PagefaultError(f"Cannot listen on {host}, port {port}: {cause}. Try another --port.") from error
