"""What a store's file says about its scopes."""

from .reader import Reader


def below(store: Reader) -> list[str]:
    """The scopes under this one in which something was stored, but for those that were forgotten."""
    rows = store.execute("SELECT scope FROM scopes WHERE instr(scope, :scope || '/') = 1")
    return [scope for (scope,) in rows]


def began_without_users(store: Reader) -> bool:
    """Whether the file comes from format 1, when all that a front end's users said went into one scope."""
    return bool(store.execute("SELECT 1 FROM origin WHERE format = 1").fetchall())
