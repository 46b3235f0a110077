"""Finding what repeats a memory: the replies that erasure takes too, and the other copies that it names."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache

from ..memory import Memory
from ..text.words import stem, stems, telling_words
from . import derived
from .rows import among, digest, fold
from .store import Store

_PHRASE = 4  # Telling words in a row.
_SHORTEST_QUOTE = 12  # Characters. "Good idea" is in many replies that never saw it.
_COMMON = 3  # Other sessions that have a word by themselves.
_MOST = 0.7  # Of a memory's telling words.
_CANDIDATES = 500  # The best keyword matches.


def replies_quoting(
    store: Store, memories: Mapping[int, Memory], formed: Mapping[int, Memory]
) -> dict[int, Memory]:
    """The surer it is that a reply saw the text, the less of it the reply has to repeat.

    It had the memory, or one `formed` from it, loaded, or answered it: one telling word. It is in a session
    that holds the text, which a front end resends whole: a phrase, a number, or a rare word that the user had
    not said there otherwise. Anywhere else: the whole text, or a rare code. A summary is searched like a
    reply, since one that an application wrote may name no sources.
    """
    texts = [memory.content for memory in memories.values()]
    words = {stem(word): word for text in texts for word in telling_words(text)}
    phrases = {phrase for text in texts for phrase in _phrases(text)}
    wholes = [whole for text in texts if len(whole := fold(text).rstrip(".!?")) >= _SHORTEST_QUOTE]
    first = min(memories, default=0)
    is_rare = _rarity(store, memories)
    codes = {word for word in words if _is_code(word) and is_rare(word)}
    coded = {seq for code in codes for seq in store.index.search(code, _CANDIDATES)}

    sql = f"SELECT session_id, position + 1 FROM memories WHERE seq {among('seqs')} AND position NOT NULL"
    answers = set(store.execute(sql, seqs=list(memories)))
    sessions = {session for session, _ in answers} - {None}
    carriers = {**memories, **formed}
    seen = {each.id for chain in (carriers, *store.versions(carriers).values()) for each in chain.values()}
    # A detail that a correction withdrew may have carried this text, and nothing is left to say.
    seen |= {
        id for (id,) in store.execute("SELECT id FROM audit WHERE scope = :scope AND action = 'withdraw'")
    }

    @cache
    def first_said(session: str | None) -> dict[str, int]:
        """Where the user's other messages in the session bring up each word."""
        said = store.scan("session_id = :session AND source_role IS NOT 'assistant'", session=session)
        kept = [(seq, each) for seq, each in said if seq not in carriers]
        return {word: seq for seq, each in reversed(kept) for word in stems(each.content)}

    def echoes(seq: int, session: str | None, content: str, known: set[str]) -> bool:
        shared = stems(content) & known
        return any(first < seq <= first_said(session).get(it, seq) and is_rare(words[it]) for it in shared)

    resent = {session: set(words) for session in sessions}  # The text's words that each session holds.
    found = []
    replies = store.execute(
        "SELECT seq, id, session_id, position, metadata, content FROM memories "
        "WHERE scope = :scope AND (source_role = 'assistant' OR type = 'summary') ORDER BY seq"
    )
    for seq, id, session, position, metadata, content in replies:
        saw = (session, position) in answers or not seen.isdisjoint(json.loads(metadata).get("loaded", ()))
        folded = fold(content)
        if (
            (saw and not words.keys().isdisjoint(stems(content)))
            or (session in sessions and not phrases.isdisjoint(_phrases(content)))
            or (session in resent and echoes(seq, session, content, resent[session]))
            or (seq in coded and echoes(seq, session, content, codes))
            or any(whole in folded for whole in wholes)
        ):
            found.append(seq)
            seen.add(id)  # A later reply can have the text from this one.
            if session:
                resent.setdefault(session, set()).update(stems(content) & words.keys())
    return dict(store.scan(f"seq {among('seqs')}", expired=True, seqs=found))


def copies(store: Store, memories: Iterable[Memory]) -> list[str]:
    """The ids of the sources of `memories`, and of what has the whole text, a code or the gist of one."""
    memories = list(memories)
    origins = {id for each in memories for id in derived.sources(each)}
    texts = {fold(each.content): list(map(stem, telling_words(each.content))) for each in memories}
    codes = {word for words in texts.values() for word in words if _is_code(word)}
    alike = {seq for query in (*texts, " ".join(codes)) for seq in store.index.search(query, _CANDIDATES)}

    def repeats(seq: int, content: str) -> bool:
        folded, said = fold(content), stems(content) if seq in alike else set()
        return not codes.isdisjoint(said) or any(
            text in folded or _has_gist(said, words) for text, words in texts.items()
        )

    own = (
        "SELECT group_concat(atom, ' ') FROM json_tree(metadata) WHERE path NOT IN ('$.sources', '$.loaded')"
    )
    held = f"content || ' ' || coalesce(source_text, '') || ' ' || coalesce(({own}), '')"
    rows = store.execute(f"SELECT seq, id, {held} FROM memories WHERE scope = :scope ORDER BY seq")
    return [id for seq, id, content in rows if id in origins or repeats(seq, content)]


def scopes_holding(store: Store, memories: Iterable[Memory]) -> list[str]:
    """The other scopes that have a memory with the very same text. This is for the file's owner to see."""
    sql = (
        "SELECT DISTINCT scope FROM memories WHERE scope IN (SELECT scope FROM scopes WHERE scope != :scope) "
        f"AND digest {among('digests')} ORDER BY scope"
    )
    return [scope for (scope,) in store.execute(sql, digests=[digest(each.content) for each in memories])]


def _rarity(store: Store, memories: Mapping[int, Memory]) -> Callable[[str], bool]:
    """A test for words that few other sessions have. Later replies do not count: they may be echoes."""
    sql = (
        f"SELECT count(DISTINCT coalesce(session_id, seq)) FROM memories WHERE seq {among('seqs')} "
        "AND (seq < :first OR source_role IS NOT 'assistant' AND type = 'message')"
    )

    @cache
    def is_rare(word: str) -> bool:
        others = [seq for seq in store.index.search(word, _CANDIDATES) if seq not in memories]
        return bool(store.execute(sql, seqs=others, first=min(memories)).fetchone()[0] < _COMMON)

    return is_rare


def _has_gist(said: set[str], words: list[str]) -> bool:
    """Most of the words, or the last, which tends to be the value, with another or by itself."""
    if not said or not words:
        return False
    shared = said.intersection(words)
    return len(shared) >= max(2, _MOST * len(set(words))) or (
        words[-1] in shared and len(shared) >= min(2, len(said))
    )


def _is_code(word: str) -> bool:
    """Such as a PIN or a password, but not a year or a round number."""
    return len(word) >= 4 and bool(re.search(r"\d", word)) and not re.fullmatch(r"(19|20)\d\d|\d+00", word)


def _phrases(text: str) -> set[str]:
    words = telling_words(text)
    codes = {word for word in words if len(word) >= 4 and re.search(r"\d", word)}
    return codes | {" ".join(words[start : start + _PHRASE]) for start in range(len(words) - _PHRASE + 1)}
