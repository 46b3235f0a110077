"""The token that clients must show, which is kept with the user's other keys."""

from collections.abc import Iterable

from ..inference.endpoints import is_loopback
from ..inference.keys import find_key, keys_file
from ..kernel import PagefaultError

TOKEN = "PAGEFAULT_TOKEN"
_SHORTEST_TOKEN = 16


def token_for(hosts: Iterable[str]) -> str | None:
    """It is optional only while every one of `hosts` is this machine's loopback."""
    token = find_key(TOKEN)
    if not all(map(is_loopback, hosts)) and len(token or "") < _SHORTEST_TOKEN:
        raise PagefaultError(
            f"Serving beyond loopback needs a token of {_SHORTEST_TOKEN} characters or more. "
            f"Set {TOKEN} in the environment or in {keys_file()}."
        )
    return token
