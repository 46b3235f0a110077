"""Public data sets, fetched once from a pinned address and checked against their sha256."""

import hashlib
import os
import ssl
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import truststore

from ..kernel import PagefaultError
from ..kernel.files import home, replacing


@dataclass(frozen=True)
class Download:
    name: str
    file: str  # In PAGEFAULT_HOME/data.
    url: str
    sha256: str
    variable: str  # Of the environment, which may name a copy.
    option: str = ""  # Of the command line, likewise.

    def fetch(self, path: Path | None = None) -> Path:
        """The user's own copy if they name one. Otherwise the published file."""
        if path is None and (named := os.environ.get(self.variable)):
            path = Path(named)
        if path is not None:
            if not path.expanduser().is_file():
                raise PagefaultError(f"There is no {self.name} file at {path}.")
            return path.expanduser()

        path = home() / "data" / self.file
        ways = " or ".join(filter(None, [self.option, self.variable]))
        advice = f"Save {self.url} as {path}, or name a copy with {ways}."
        if path.is_file():
            self._check(path.read_bytes(), str(path), advice)
            return path
        try:
            context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            with urlopen(self.url, timeout=60, context=context) as response:
                data = response.read()
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise PagefaultError(f"{self.name} cannot be downloaded ({cause}). {advice}") from error
        self._check(data, "The download", advice)
        with replacing(path) as file:
            file.write(data)
        return path

    def _check(self, data: bytes, what: str, advice: str) -> None:
        if hashlib.sha256(data).hexdigest() != self.sha256:
            raise PagefaultError(f"{what} is not the published {self.name}: its sha256 differs. {advice}")
