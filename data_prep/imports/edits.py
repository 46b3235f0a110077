"""A note that is imported again: which pieces are as they were, edited, new, or erased since."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path, PurePath
from typing import NamedTuple

from ...kernel import Memory
from ...kernel.store import Store, importing
from ...kernel.store.rows import digest, fold
from .items import ERASED, KNOWN, NOTES, CutNote, Skip, key_of
from .sieve import Sieve

_ALIKE = 0.4  # The share of the shorter text's words that an edit keeps.
_JOINED = 0.7  # The same, where a piece has taken in a second one.
_NEARBY = 30  # Pieces to either side, among which a piece's earlier text is looked for.


class Spot(NamedTuple):
    """Where a piece stood. The audit log keeps this after an erasure, so it holds none of the text."""

    note: str
    name: str  # Of the file alone, which outlasts a move.
    rank: float  # It rises along the note, and a piece keeps it through edits.
    length: int

    def __str__(self) -> str:
        return f"{NOTES}:{self.note}:{self.name}:{self.rank}:{self.length}"

    @classmethod
    def parse(cls, origin: str | None) -> "Spot | None":
        found = re.fullmatch(rf"{NOTES}:(\w+):(\w+):(-?\d+\.\d+):(\d+)", origin or "")
        return cls(found[1], found[2], float(found[3]), int(found[4])) if found else None


@dataclass
class _Piece:
    new: Memory
    old: Memory | None = None
    same: bool = False
    rank: float | None = None
    erased: bool = False
    joined: list[Memory] = field(default_factory=list)  # Others whose text it has taken in.


class Notebook:
    """The store's notes, during one import of the notes at `paths`."""

    def __init__(self, store: Store, paths: Collection[str], erased: Collection[str | None]) -> None:
        self.store, self.paths = store, paths
        self.files = importing.files(store, NOTES) if paths else {}
        self.named: dict[str, list[str]] = defaultdict(list)
        for session, path in self.files.items():
            self.named[PurePath(path).name].append(session)
        self.erased: dict[str, list[Spot]] = defaultdict(list)
        for spot in filter(None, map(Spot.parse, erased)):
            self.erased[spot.name].append(spot)

    def revise(self, note: CutNote, sieve: Sieve) -> Iterator[Memory | Skip]:
        """Store what is new in it. This yields each piece as it was written, or why it was not."""
        session = self._session(note)
        stored = list(map(self._as_last_seen, importing.session(self.store, NOTES, session)))
        pieces = _match(note.pieces, stored)
        # An older copy must not undo later edits. A zip rounds its times to 2 s.
        if all(each.metadata.get("saved", 0) <= note.modified.timestamp() + 2 for each in stored):
            at_home = self.files.get(session) == note.path and PurePath(note.path).is_absolute()
            _pair(pieces, stored, sure=at_home or any(piece.same for piece in pieces))
        logged = importing.origins(self.store, [each.id for each in stored])
        for piece in pieces:
            piece.same = piece.same or (not piece.old and sieve.match_by_content(piece.new))
            piece.erased = not (piece.same or piece.old) and sieve.looks_erased(piece.new)
            if piece.old and (spot := Spot.parse(logged.get(piece.old.id))):
                piece.rank = spot.rank
        here = Spot(key_of(session), key_of(fold(PurePath(note.path).stem)), 0, 0)
        _hold_back(pieces, self.erased[here.name], here.note)
        _rank(pieces, [spot.rank for spot in self.erased[here.name] if spot.note == here.note])
        yield from self._write(note, session, pieces)
        spots = {
            (each.old or each.new).id: here._replace(rank=each.rank or 0.0, length=len(each.new.content))
            for each in pieces
            if not each.erased and (not each.same or (each.old and each.old.id not in logged))
        }
        importing.log_origins(self.store, {id: str(spot) for id, spot in spots.items()})

    def _write(self, note: CutNote, session: str, pieces: list[_Piece]) -> Iterator[Memory | Skip]:
        if session not in self.files or PurePath(note.path).is_absolute():
            self.files[session] = note.path
        added, path = [], self.files[session]
        for piece in pieces:
            new, old = piece.new, piece.old
            seen = {"file": path, "saved": note.modified.timestamp(), "seen": _seen(new)}
            if piece.erased:
                yield ERASED
            elif piece.same:
                if old and old.metadata.get("file") != path:
                    self.store.annotate(old.id, **seen)
                yield KNOWN
            elif old:
                for each in (old, *piece.joined):
                    yield self.store.correct(each.id, new.content, said_at=new.said_at)
                    self.store.annotate(each.id, **seen)
            else:
                added.append(replace(new, session_id=session, metadata=seen))
        yield from self.store.add(added)

    def _as_last_seen(self, memory: Memory) -> Memory:
        """With the file's text, where the user has since corrected it in the store."""
        if (seen := memory.metadata.get("seen")) == _seen(memory):
            return memory
        versions = self.store.history(memory.id)
        written = next((each for each in versions if _seen(each) == seen), versions[0])
        return replace(memory, content=written.content)

    def _session(self, note: CutNote) -> str:
        """Of the same note: by its path, or after a move by its text."""
        path = PurePath(note.path)
        named = self.named[path.name]
        if same := [each for each in named if self.files[each] == note.path]:
            return same[0]
        # A zip or an upload gives only the end of a path.
        ending = [each for each in named if self._is_free(each, note) and _ends_alike(self.files[each], path)]
        if len(ending) == 1:
            return ending[0]
        texts = {digest(each.content) for each in note.pieces}
        for session, shared in importing.sessions_saying(self.store, NOTES, texts):
            if 2 * shared >= len(texts) and self._is_free(session, note):
                return session
        return f"{NOTES}:{key_of(note.path)}"

    def _is_free(self, session: str, note: CutNote) -> bool:
        """Whether its file is not known to be another one than `note`."""
        if not (path := self.files.get(session)):
            return not session.startswith(f"{NOTES}:")  # Or else this import has just stored it.
        on_disk = Path(path).is_absolute() and Path(note.path).is_absolute() and Path(path).exists()
        return path not in self.paths and not on_disk


def _match(cut: list[Memory], stored: list[Memory]) -> list[_Piece]:
    copies: dict[str, list[Memory]] = defaultdict(list)
    for memory in reversed(stored):
        copies[_seen(memory)].append(memory)
    return [_Piece(new, same.pop(), True) if (same := copies[_seen(new)]) else _Piece(new) for new in cut]


def _pair(pieces: list[_Piece], stored: list[Memory], *, sure: bool) -> None:
    """Give each edited piece its earlier text. Unless `sure` that it is the same note, they must be alike."""
    matched = {piece.old.id for piece in pieces if piece.old}
    left = [each for each in stored if each.id not in matched]
    changed = [piece for piece in pieces if not piece.old]
    old_words = [_words(each) for each in left]
    sections = [Counter(map(_title, each)) for each in (stored, [piece.new for piece in pieces])]
    scored = []
    for n, piece in enumerate(changed):
        words, title, middle = _words(piece.new), _title(piece.new), n * len(left) // len(changed)
        alone = sure and all(section[title] == 1 for section in sections)
        for m in range(max(0, middle - _NEARBY), min(len(left), middle + _NEARBY)):
            alike = len(words & old_words[m]) / (min(len(words), len(old_words[m])) or 1)
            renamed = bool(words) and words == old_words[m] and _title(left[m]) not in sections[1]
            if renamed or (title == _title(left[m]) and (alone or alike >= _ALIKE)):
                scored.append((-alike, n, m))
    free = dict(enumerate(left))
    for _, n, m in sorted(scored):
        if not changed[n].old and m in free:
            changed[n].old = free.pop(m)
    for unlike, n, m in sorted(scored):
        if m in free and -unlike >= _JOINED:
            changed[n].joined.append(free.pop(m))


def _hold_back(pieces: list[_Piece], erased: list[Spot], note: str) -> None:
    """An erased piece is known by its length. Failing that, whatever has appeared in its place may be it."""
    for spot in erased:
        own = spot.note == note
        new = [piece for n, piece in enumerate(pieces) if not piece.same and (own or n == spot.rank)]
        suspects = [piece for piece in new if not piece.old and len(piece.new.content) == spot.length]
        if own and not suspects:
            ranks = [(n, piece.rank) for n, piece in enumerate(pieces) if piece.rank is not None]
            start = max((n for n, rank in ranks if rank < spot.rank), default=0)
            end = min((n for n, rank in ranks if rank > spot.rank), default=len(pieces))
            suspects = [piece for piece in pieces[start : end + 1] if _may_hold(piece, spot)]
        for piece in suspects:
            piece.erased = True


def _may_hold(piece: _Piece, spot: Spot) -> bool:
    if piece.same or not piece.old:
        return not piece.same
    body = spot.length - len(_title(piece.new))
    return len(piece.new.content) - len(piece.old.content) >= body / 2  # It may have swallowed it.


def _rank(pieces: list[_Piece], erased: list[float]) -> None:
    """Between its neighbours' ranks. A piece that follows an erased one goes above it."""
    ceilings = accumulate(reversed([math.inf if each.rank is None else each.rank for each in pieces]), min)
    below = -1.0
    for piece, above in zip(pieces, reversed(list(ceilings)), strict=True):
        if piece.rank is None and not piece.erased:
            following = [rank for rank in erased if below < rank < above]
            if following and not any(each.erased for each in pieces):
                below = max(following)
            piece.rank = round(min(below + 1, (below + above) / 2), 4)
        elif piece.rank is None:
            piece.rank = min((rank for rank in erased if below < rank < above), default=below)
        below = piece.rank


def _ends_alike(first: str, second: PurePath) -> bool:
    return all(a == b for a, b in zip(PurePath(first).parts[::-1], second.parts[::-1], strict=False))


def _seen(piece: Memory) -> str:
    return f"{digest(piece.content):x}"


def _title(piece: Memory) -> str:
    return piece.content.partition("\n")[0]


def _words(piece: Memory) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", fold(piece.content.partition("\n")[2])))
