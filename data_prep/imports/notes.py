"""A Markdown or text note, as memories of a paragraph or a few, each with its headings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import PurePath

from ...kernel import Memory, PagefaultError
from ...kernel.store.rows import fold
from ...kernel.text.markdown import front_matter, outline
from .items import NOTES, CutNote, Item, Skip, made_up_id
from .times import AmbiguousDate, DateOrder, parse_time

_SHORTEST = 200  # Characters. A shorter paragraph joins the next.
_LONGEST = 20_000  # Past this, a paragraph is cut at the end of a line.
_TITLE = 200  # Characters of headings that each piece repeats.
_DATE_FIELD = re.compile(r"(?i)(?:date|created)\s*:(.*)")
_LEADING_DATE = re.compile(r"\d{4}-\d\d-\d\d(?!\d)")
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")


@dataclass(frozen=True)
class NoteFile:
    path: str
    text: str
    modified: datetime


def read_note(note: NoteFile, order: DateOrder | None) -> Iterator[Item]:
    """A piece is dated by its headings, the front matter, the file's name, or else the file's last change."""
    name, lines = PurePath(note.path), re.sub("[\0\ufeff]", "", note.text).split("\n")
    fields = [found[1] for line in lines[: front_matter(lines)] if (found := _DATE_FIELD.match(line))]
    written = _date([*fields, name.stem], note, order) or note.modified
    sections = [([], lines)] if name.suffix.lower() == ".txt" else _sections(lines)
    cut, session = CutNote(note.path, note.modified, []), made_up_id()
    for headings, body in sections:
        named = headings and fold(headings[0]) == fold(name.stem)
        title = " > ".join(headings if named else [name.stem, *headings])
        pieces = [f"{title[-_TITLE:]}:\n{piece}" for piece in _pieces(body)]
        if headings and (len(title) > _TITLE or not pieces):  # It says something by itself.
            pieces.insert(0, " > ".join([name.stem, headings[-1]]) if len(title) > _TITLE else title)
        said = _date(headings[::-1], note, order) or written
        for piece in pieces:
            try:
                cut.pieces.append(
                    Memory(
                        piece,
                        made_up_id(),
                        session_id=session,
                        source=NOTES,
                        source_role="user",
                        source_timestamp=said,
                    )
                )
            except PagefaultError as error:
                yield Skip("paragraph that cannot be stored", str(error))
    if cut.pieces:
        yield cut


def _sections(lines: Sequence[str]) -> Iterator[tuple[list[str], Sequence[str]]]:
    """Each heading's own lines, with the headings that lead to it. One that only holds others is left out."""
    found, start = outline(lines), front_matter(lines)
    ends = [*(heading.start for heading in found), len(lines)]
    fields = lines[1 : max(start - 1, 0)]
    yield [], [*([] if all(map(_DATE_FIELD.match, fields)) else fields), "", *lines[start : ends[0]]]
    trail: dict[int, str] = {}
    for number, heading in enumerate(found, 1):
        trail = {level: text for level, text in trail.items() if level < heading.level}
        trail[heading.level] = heading.text
        body = lines[heading.end : ends[number]]
        holds_others = number < len(found) and found[number].level > heading.level
        if any(map(str.strip, body)) or not holds_others or len(heading.text) > _TITLE // 2:
            yield list(trail.values()), body


def _pieces(lines: Sequence[str]) -> Iterator[str]:
    piece: list[str] = []
    size, fenced = 0, False
    for line in map(str.rstrip, lines):
        ends = not line and not fenced and size >= _SHORTEST and piece[-1][-1:] not in ("", ":")
        if ends or size > _LONGEST:
            yield "\n".join(piece).rstrip()
            piece, size = [], 0
        if line or (piece and (fenced or piece[-1])):
            piece.append(line)
            size += len(line)
        fenced ^= line.lstrip().startswith("```") and line.count("```") == 1
    if piece:
        yield "\n".join(piece).rstrip()


def _date(labels: Sequence[str], note: NoteFile, order: DateOrder | None) -> datetime | None:
    """The first that is a date, or starts with one. One still to come is a plan, not the day of writing."""
    for label in filter(_YEAR.search, labels):
        text = label.strip(" \t\"'")
        for candidate in (text, *_LEADING_DATE.findall(text[:11])):
            try:
                date = parse_time(candidate, order)
            except AmbiguousDate:
                raise
            except PagefaultError:
                continue
            if date and date.replace(tzinfo=None) < note.modified.replace(tzinfo=None) + timedelta(days=1):
                return date
    return None
