"""A scope's personal adapters, and the work of tuning one. They lie beside the store, for erasure to find."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import PagefaultError
from ..files import read_json, write_json
from .rows import scope_key
from .store import Store

_RECORD = "personal.json"


@dataclass(frozen=True)
class PersonalAdapter:
    folder: Path
    general: str  # The adapter that it was tuned from, at any remove, and stands in for.
    memories: list[str]  # The ids of all that its examples showed.
    finished: str
    figures: dict[str, Any]  # Numbers alone.

    @property
    def number(self) -> int:
        return int(self.folder.name)


@dataclass(frozen=True)
class Tunes:
    db: Path
    scope: str

    @property
    def folder(self) -> Path:
        return tunes_of(self.db) / scope_key(self.scope)

    @property
    def work(self) -> Path:
        """All that holds the user's text: rows, tokens, checkpoints and the report. Erasure removes it."""
        return self.folder / "work"

    @property
    def lock(self) -> Path:
        return self.folder / "tuning.lock"

    def adapters(self) -> list[PersonalAdapter]:
        """Oldest first."""
        found = (
            PersonalAdapter(path.parent, **read_json(path)) for path in self.folder.glob(f"[0-9]*/{_RECORD}")
        )
        return sorted(found, key=lambda adapter: adapter.number)

    def in_use(self) -> PersonalAdapter | None:
        path = self.folder / "default.json"
        record = self.folder / str(read_json(path)) / _RECORD if path.exists() else None
        return PersonalAdapter(record.parent, **read_json(record)) if record and record.exists() else None

    def standing_in_for(self, general: Path | None) -> Path | None:
        """The personal adapter in use, if it was tuned from `general`. Otherwise that itself."""
        own = self.in_use()
        return own.folder if own and general and own.general == str(general.resolve()) else general

    def next_folder(self) -> Path:
        numbers = (int(path.name) for path in self.folder.glob("[0-9]*"))
        return self.folder / str(max(numbers, default=0) + 1)

    def add(self, adapter: PersonalAdapter) -> None:
        write_json(
            adapter.folder / _RECORD, {key: value for key, value in vars(adapter).items() if key != "folder"}
        )

    def use(self, number: int | None) -> None:
        """None goes back to the general adapter."""
        write_json(self.folder / "default.json", number and self._require(number).number)

    def drop(self, number: int) -> None:
        adapter = self._require(number)
        if adapter == self.in_use():
            self.use(None)
        shutil.rmtree(adapter.folder)

    def _require(self, number: int) -> PersonalAdapter:
        for adapter in self.adapters():
            if adapter.number == number:
                return adapter
        raise PagefaultError(f"{self.scope} has no personal adapter {number}.")


def tunes_of(db: Path) -> Path:
    """The folder for all the scopes of a store."""
    return Path(f"{db.resolve()}.tunes")


def trained_on_erased(store: Store, ids: Iterable[str] | None = None) -> list[PersonalAdapter]:
    """Those trained on the `ids` just erased, or on anything ever erased. Weights cannot be searched."""
    adapters = Tunes(store.path, store.scope).adapters() if store.path else []
    if ids is None:
        return [each for each in adapters if not all(map(store.holds, each.memories))]
    erased = set(ids)
    return [each for each in adapters if not erased.isdisjoint(each.memories)]
