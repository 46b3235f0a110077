"""Finding a running daemon, and taking turns through it. It imports no MLX."""

import json
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException, HTTPResponse
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from ..kernel import PagefaultError
from ..kernel.files import home, read_json
from ..runtime.events import Ending, Event
from ..runtime.locks import is_held
from ..runtime.turns import TurnRequest
from .wire import decode


def address_file() -> Path:
    return home() / "daemon.json"


@dataclass(frozen=True)
class Daemon:
    host: str
    port: int
    db: str
    token: str | None = field(default=None, repr=False)

    @property
    def url(self) -> str:
        return f"http://[{self.host}]:{self.port}" if ":" in self.host else f"http://{self.host}:{self.port}"

    def status(self) -> dict[str, Any]:
        with self._request("GET", "/v1/status", timeout=30) as response:
            return dict(json.load(response))

    def stream(self, request: TurnRequest, scope: str) -> Generator[Event, None, None]:
        """Closing the iterator drops the connection, which cancels the turn."""
        path = f"/v1/turn?{urlencode({'scope': scope})}"
        with self._request("POST", path, request.model_dump_json().encode()) as response:
            for line in response:
                if line.startswith(b"data:"):
                    yield (event := decode(json.loads(line.removeprefix(b"data:"))))
                    if isinstance(event, Ending):
                        return
        raise PagefaultError("The daemon stopped in the middle of the turn.")

    def confirm(self, call: str, allow: bool) -> None:
        with self._request(
            "POST", "/v1/turn/confirm", json.dumps({"call": call, "allow": allow}).encode(), 30
        ):
            pass

    @contextmanager
    def _request(
        self, method: str, path: str, body: bytes | None = None, timeout: float | None = None
    ) -> Iterator[HTTPResponse]:
        headers = {"content-type": "application/json"}
        headers |= {"authorization": f"Bearer {self.token}"} if self.token else {}
        try:
            with closing(HTTPConnection(self.host, self.port, timeout)) as connection:
                connection.request(method, path, body, headers)
                with connection.getresponse() as response:
                    if response.status != 200:
                        raise PagefaultError(json.load(response)["error"]["message"])
                    yield response
        except (OSError, HTTPException, json.JSONDecodeError) as error:
            raise PagefaultError(f"The daemon at {self.url} does not answer: {error}") from error


def find_daemon() -> Daemon | None:
    """A killed daemon leaves its address behind, and the port may since have gone to another program."""
    if not is_held(home() / "daemon.lock") or not address_file().exists():
        return None
    try:
        return Daemon(**read_json(address_file()))
    except TypeError:
        raise PagefaultError(f"{address_file()} is not from this version. Restart the daemon.") from None
