"""Secrets, from the environment or from a file that only its owner can read."""

import os
import re
from pathlib import Path

from ..kernel import PagefaultError
from ..kernel.files import home, read_text
from ..kernel.text.encoding import trimmed

_LINE = re.compile(r"""(?:export\s+)?(\w+)\s*=(?:\s++)?(["']?)(\S*?)\2(?:\s+#.*)?""")


def keys_file() -> Path:
    return home() / "keys.env"


def find_key(name: str) -> str | None:
    """No error here quotes a value, because errors are logged and shown."""
    key = os.environ.get(name, "").strip() or _read(keys_file()).get(name)
    if key and not re.fullmatch(r"[!-~]+", key):
        raise PagefaultError(f"{name} holds a space, a curly quote or another character that no key has.")
    return key or None


def _read(path: Path) -> dict[str, str]:
    if not path.exists():
        return {}
    if path.stat().st_mode & 0o077:
        raise PagefaultError(f"Other users can read {path}. Run: chmod 600 {path}")
    keys = {}
    for number, raw in enumerate(read_text(path).splitlines(), 1):
        if (line := trimmed(raw)) and not line.startswith("#"):
            if not (match := _LINE.fullmatch(line)):
                raise PagefaultError(f"{path}, line {number}, is not of the form NAME=value.")
            keys[match[1]] = match[3]
    return keys
