"""What is left to form, and what has been formed so far."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..memory import DETAIL, IDENTITY, SUMMARY, Memory
from .derived import FORMED, OUTDATED, READ, STATES, SUMMARIZED, unmarked
from .reader import Reader
from .rows import CURRENT, VISIBLE, among

# A reply only repeats what people said, or what the model made up.
_SAID = f"type = 'message' AND source_role IS NOT 'assistant' AND {CURRENT}"
_HEARD = "(:model IS NULL OR json_extract(metadata, '$.said_to') = :model)"
_FROM_HEARD = """(:model IS NULL OR EXISTS (
    SELECT 1 FROM links JOIN memories AS said ON said.scope = links.scope AND said.id = links.target
    WHERE links.seq = memories.seq AND json_extract(said.metadata, '$.said_to') = :model))"""
_WAS_READ = f"""chain NOT NULL AND EXISTS (
    SELECT 1 FROM memories AS old JOIN marks USING (seq)
    WHERE old.chain = memories.chain AND mark = '{READ}')"""


class Waiting(NamedTuple):
    seq: int
    session: str | None
    size: int
    unread: bool
    unsummarized: bool


@dataclass(frozen=True)
class Backlog:
    """The memories that one model may form from."""

    store: Reader
    sources: Sequence[str] | None = None  # None: any.
    said_to: str | None = None  # Only the messages that were said to this model. None: all.

    def messages(self) -> list[Waiting]:
        """Oldest first. A corrected message that had been formed is among them, whatever its source."""
        wanted = "1" if self.sources is None else f"coalesce(source, '') {among('sources')} OR {_WAS_READ}"
        rows = self.store.execute(
            f"SELECT seq, session_id, length(content), {unmarked(READ)}, "
            f"{unmarked(SUMMARIZED)} AND {unmarked(OUTDATED)} FROM memories "
            f"WHERE {VISIBLE} AND {_SAID} AND {_HEARD} AND ({wanted}) ORDER BY at, position, seq",
            sources=list(self.sources or ()),
            model=self.said_to,
        )
        return [Waiting(*row) for row in rows]

    def topics(self) -> list[list[Waiting]]:
        """The lasting details of each speaker's topics, newest first."""
        rows = self.store.execute(
            f"SELECT speaker, subject, seq, session_id, length(content), 0, {unmarked(SUMMARIZED)} "
            f"FROM memories WHERE {VISIBLE} AND type = '{DETAIL}' AND subject NOT NULL AND status = 'active' "
            f"AND kind = 'long_term' AND expires IS NULL AND {unmarked(OUTDATED)} AND {_FROM_HEARD} "
            "ORDER BY seq DESC",
            model=self.said_to,
        )
        topics: dict[Any, list[Waiting]] = {}
        for row in rows:
            topics.setdefault(row[:2], []).append(Waiting(*row[2:]))
        return list(topics.values())

    def unread(self, seqs: Sequence[int]) -> list[Memory]:
        return self.store.select(f"seq {among('seqs')} AND {CURRENT} AND {unmarked(READ)}", seqs=list(seqs))

    def unsummarized(self, seqs: Sequence[int]) -> list[Memory]:
        """Those that still hold, or none if a summary has them all."""
        held = f"seq {among('seqs')} AND {CURRENT} AND {unmarked(OUTDATED)}"
        is_new = self.store.select(f"{held} AND {unmarked(SUMMARIZED)}", limit=1, seqs=list(seqs))
        return self.store.select(held, "at, seq", seqs=list(seqs)) if is_new else []

    def before(self, message: Memory, first: int, last: int) -> tuple[list[Memory], bool]:
        """The first and last of what its speaker had said in the session, and whether each stated a fact."""
        rows = self.store.execute(
            f"SELECT seq, {unmarked(STATES)} FROM memories WHERE {VISIBLE} AND {_SAID} AND {_HEARD} "
            "AND session_id = :session AND speaker IS :speaker "
            "AND position < (SELECT position FROM memories WHERE scope = :scope AND id = :id) "
            "ORDER BY position",
            session=message.session_id,
            speaker=message.speaker,
            id=message.id,
            model=self.said_to,
        ).fetchall()
        shown = self.store.fetch(seq for seq, _ in rows[:first] + rows[first:][-last:])
        return list(shown.values()), not any(factless for _, factless in rows)

    def facts(self, speaker: str | None) -> list[Memory]:
        """The current ones that were formed, oldest first. Identity is always loaded, so any model has it."""
        return self.store.select(
            f"source = '{FORMED}' AND status = 'active' AND speaker IS :speaker "
            f"AND (type = '{IDENTITY}' OR type = '{DETAIL}' AND {_FROM_HEARD})",
            "at, seq",
            speaker=speaker,
            model=self.said_to,
        )

    def topic_summary(self, detail: Memory) -> Memory | None:
        where = f"type = '{SUMMARY}' AND subtype = 'topic' AND subject = :subject AND speaker IS :speaker"
        found = self.store.select(f"{where} AND {CURRENT}", subject=detail.subject, speaker=detail.speaker)
        return found[-1] if found else None
