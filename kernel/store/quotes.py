"""Finding the replies that repeat a memory, so that erasure can take them too."""

import json
import re
from collections.abc import Mapping

from ..memory import Memory
from .reader import Reader
from .rows import among, fold
from .words import stems, telling_words

_PHRASE = 4  # Telling words in a row.
_SHORTEST_QUOTE = 12  # Characters. "Good idea" is in many replies that never saw it.


def replies_quoting(
    store: Reader, memories: Mapping[int, Memory], formed: Mapping[int, Memory]
) -> dict[int, Memory]:
    """The surer it is that a reply saw the text, the less of it the reply has to repeat.

    It had the memory, or one `formed` from it, loaded, or answered it: one telling word. It is in the same
    session: a phrase, or a number or code. Anywhere else: the whole text. A summary is searched like a reply,
    since one that an application wrote may name no sources.
    """
    texts = [memory.content for memory in memories.values()]
    words = {stem for text in texts for stem in stems(text)}
    phrases = {phrase for text in texts for phrase in _phrases(text)}
    wholes = [whole for text in texts if len(whole := fold(text).rstrip(".!?")) >= _SHORTEST_QUOTE]

    sql = f"SELECT session_id, position + 1 FROM memories WHERE seq {among('seqs')} AND position NOT NULL"
    answers = set(store.execute(sql, seqs=list(memories)))
    sessions = {session for session, _ in answers} - {None}
    carriers = {**memories, **formed}
    seen = {each.id for chain in (carriers, *store.versions(carriers).values()) for each in chain.values()}
    # A detail that a correction withdrew may have carried this text, and nothing is left to say.
    seen |= {
        id for (id,) in store.execute("SELECT id FROM audit WHERE scope = :scope AND action = 'withdraw'")
    }

    found = []
    replies = store.execute(
        "SELECT seq, id, session_id, position, metadata, content FROM memories "
        "WHERE scope = :scope AND (source_role = 'assistant' OR type = 'summary') ORDER BY seq"
    )
    for seq, id, session, position, metadata, content in replies:
        saw = (session, position) in answers or not seen.isdisjoint(json.loads(metadata).get("loaded", ()))
        folded = fold(content)
        if (
            (saw and not words.isdisjoint(stems(content)))
            or (session in sessions and not phrases.isdisjoint(_phrases(content)))
            or any(whole in folded for whole in wholes)
        ):
            found.append(seq)
            seen.add(id)  # A later reply can have the text from this one.
    return dict(store.scan(f"seq {among('seqs')}", expired=True, seqs=found))


def _phrases(text: str) -> set[str]:
    words = telling_words(text)
    codes = {word for word in words if len(word) >= 4 and re.search(r"\d", word)}
    return codes | {" ".join(words[start : start + _PHRASE]) for start in range(len(words) - _PHRASE + 1)}
