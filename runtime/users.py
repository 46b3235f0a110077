"""Whose memory a request reaches, where several people share a front end."""

from collections.abc import Sequence
from urllib.parse import quote, unquote

from ..kernel import PagefaultError
from ..kernel.store import Store, scopes
from ..kernel.text.encoding import well_formed

_LONGEST_NAME = 256


def scope_for(scope: str, user: str | None, owners: Sequence[str]) -> str:
    """Each user has a scope below the daemon's, so that no name reaches another's. Owners have its own."""
    if not user or user in owners or "*" in owners:
        return scope
    if len(user) > _LONGEST_NAME:
        raise PagefaultError(f"A user's name may have at most {_LONGEST_NAME} characters.")
    return f"{scope}/{quote(well_formed(user), safe='@+:')}"


def users_of(store: Store) -> list[str]:
    """The names of those who have stored something below its scope."""
    return [unquote(scope.removeprefix(f"{store.scope}/")) for scope in scopes.below(store)]
