"""A memory as a row of the `memories` table, and back."""

import hashlib
import json
import unicodedata
from collections.abc import Sequence
from typing import Any

from ..memory import FIELDS, Memory

COLUMNS = ", ".join(FIELDS)

# Conditions on a row. They take the named parameters `scope` and `now`.
VISIBLE = "scope = :scope AND (expires IS NULL OR expires > :now)"
CURRENT = "status != 'superseded'"
NAMED = "scope IN (:scope, alias(:scope))"  # For the log and the counters, which outlast a forgotten scope.

ALIAS = "forgotten:"


def scope_key(scope: str) -> str:
    """Stands for a scope where its name, which may be a person's, must not."""
    if scope.startswith(ALIAS):
        return scope.removeprefix(ALIAS)
    return hashlib.sha256(scope.encode()).hexdigest()[:16]


def alias(scope: str) -> str:
    return ALIAS + scope_key(scope)


def among(parameter: str) -> str:
    """SQL for membership of a list, which is bound as JSON so that its length has no limit."""
    return f"IN (SELECT value FROM json_each(:{parameter}))"


def to_row(memory: Memory) -> dict[str, Any]:
    return memory.to_dict() | {
        "metadata": json.dumps(memory.metadata, ensure_ascii=False),
        "at": memory.when.timestamp(),
        "expires": memory.expiry.timestamp() if memory.expiry else None,
        "refused": memory.refused,
        "digest": digest(memory.content),
    }


def from_row(values: Sequence[Any]) -> Memory:
    record = dict(zip(FIELDS, values, strict=True))
    record.update(metadata=json.loads(record["metadata"]), pinned=bool(record["pinned"]))
    return Memory(**record)


def fold(text: str) -> str:
    """The form in which two spellings of the same text are equal."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(fold(text).encode(), digest_size=8).digest(), signed=True)
