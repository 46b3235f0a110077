"""Finding what repeats a memory: the replies that erasure takes too, and the other copies that it names."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cache

from ..memory import Memory
from ..text.words import stem, stems, telling_words
from ..text.words import words as all_words
from . import derived
from .rows import among, digest, fold
from .store import Store

_PHRASE = 4  # Telling words in a row.
_SHORTEST_QUOTE = 12  # Characters. "Good idea" is in many replies that never saw it.
_COMMON = 3  # Other sessions that have a word by themselves.
_MOST = 0.7  # Of a memory's telling words.
_CANDIDATES = 500  # The best keyword matches.
_FEW = 50  # Texts. Searching for each is quicker than splitting a reply into words.

_DIGIT = re.compile(r"\d")
_WORD = re.compile(r"[^\W_]+")
_GROUPS = re.compile(
    r"(?<![\d-])(?!\d{4}-\d\d-\d\d\b)\d+(?:[ -]\d{2,})+"
)  # As in a card number, but no date.
_ORDINARY = re.compile(r"(?:19|20)\d\d|\d{1,3}00|\d+(?:st|nd|rd|th|am|pm|k|kg|km|mg|min|s)")


def replies_quoting(
    store: Store, memories: Mapping[int, Memory], formed: Mapping[int, Memory]
) -> dict[int, Memory]:
    """The surer it is that a reply saw the text, the less of it the reply has to repeat.

    It had the memory, or one `formed` from it, loaded, or answered it: words that it had from nothing else.
    It comes later in a session that holds the text, which a front end resends whole: a phrase, a number, or a
    rare word that the user had not said there otherwise. Anywhere else: the whole text, or a rare code. A
    summary is searched like a reply, since one that an application wrote may name no sources.
    """
    texts = [memory.content for memory in memories.values()]
    words = {stem(word): word for text in texts for word in telling_words(text)}
    codes = {code for text in texts for code in codes_in(text)}
    has_whole = _whole_finder(texts)
    first = min(memories, default=0)
    is_rare = _rarity(store, memories)

    sql = (
        f"SELECT session_id, position + 1, seq FROM memories WHERE seq {among('seqs')} AND position NOT NULL"
    )
    answers = {(session, place): seq for session, place, seq in store.execute(sql, seqs=list(memories))}
    phrases: dict[str, dict[str, int]] = {}  # By session, each with where it was first said.
    resent: dict[str, set[str]] = {}  # The text's words that each session holds.
    for (session, _), seq in sorted(answers.items(), key=lambda each: -each[1]):
        if session:
            phrases.setdefault(session, {}).update(dict.fromkeys(_phrases(memories[seq].content), seq))
            resent.setdefault(session, set()).update(stems(memories[seq].content))
    carriers = {**memories, **formed}
    carried = {each.id: stems(each.content) & words.keys() for each in carriers.values()}
    for chain in store.versions(carriers).values():  # A reply names the id, which passes to each new version.
        held = set().union(*(stems(each.content) for each in chain.values())) & words.keys()
        carried |= {each.id: held for each in chain.values()}
    # A detail that a correction withdrew may have carried this text, and nothing is left to say.
    sql = "SELECT id FROM audit WHERE scope = :scope AND action = 'withdraw'"
    withdrawn = {id for (id,) in store.execute(sql)}

    @cache
    def first_said(session: str | None) -> dict[str, int]:
        """Where the user's other messages in the session bring up each word."""
        said = store.scan("session_id = :session AND source_role IS NOT 'assistant'", session=session)
        kept = [(seq, each) for seq, each in said if seq not in carriers]
        return {
            word: seq for seq, each in reversed(kept) for word in stems(each.content) | codes_in(each.content)
        }

    def echoes(seq: int, session: str | None, shared: set[str]) -> bool:
        return any(seq <= first_said(session).get(it, seq) and is_rare(words.get(it, it)) for it in shared)

    def draws_on(content: str, loaded: list[str], told: set[str]) -> bool:
        if not (said := stems(content)) & (told or words.keys()):
            return False
        others = store.fetch(store.seqs(id for id in loaded if id not in carried).values()).values()
        said = said.difference(*(stems(each.content) for each in others if each.source_role != "assistant"))
        shared = said & (told or words.keys())
        much = len(shared) > 1 or 2 * len(shared) >= len(said) > 0
        return (much and bool(told)) or any(is_rare(words[it]) for it in shared)

    def repeats(seq: int, session: str, position: int, loaded: list[str], content: str) -> bool:
        told = set().union(*(carried.get(id, ()) for id in loaded))
        if answered := answers.get((session, position)):
            told |= carried[memories[answered].id]
        quoted = codes & codes_in(content) if codes else set()
        saw = told or not withdrawn.isdisjoint(loaded)
        if saw and (quoted or draws_on(content, loaded, told)):
            return True
        if session in phrases and any(phrases[session].get(each, seq) < seq for each in _phrases(content)):
            return True
        shared = stems(content) & resent[session] if session in resent else set()
        return echoes(seq, session, quoted | shared)

    found = []
    replies = store.execute(
        "SELECT seq, id, session_id, position, metadata, content FROM memories "
        "WHERE scope = :scope AND (source_role = 'assistant' OR type = 'summary') ORDER BY seq"
    )
    for seq, id, session, position, metadata, content in replies:
        loaded = json.loads(metadata).get("loaded", []) if seq > first else []
        if has_whole(content) or (seq > first and repeats(seq, session, position, loaded, content)):
            found.append(seq)
            carried[id] = stems(content) & words.keys()  # A later reply can have the text from this one.
            if session:
                resent.setdefault(session, set()).update(carried[id])
    return dict(store.scan(f"seq {among('seqs')}", expired=True, seqs=found))


def codes_in(text: str) -> set[str]:
    """What is so unusual that any text which holds it repeats it: a PIN or a card, but no year or price."""
    if not _DIGIT.search(text):
        return set()
    folded = text.casefold()
    grouped = (re.sub(r"\D", "", run) for run in _GROUPS.findall(folded))
    return {word for word in (*_WORD.findall(folded), *grouped) if _is_code(word)}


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

    first = min(memories, default=0)

    @cache
    def is_rare(word: str) -> bool:
        others = [seq for seq in store.index.search(word, _CANDIDATES) if seq not in memories]
        return bool(store.execute(sql, seqs=others, first=first).fetchone()[0] < _COMMON)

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
    return len(word) >= 4 and bool(_DIGIT.search(word)) and not _ORDINARY.fullmatch(word)


def _whole_finder(texts: Iterable[str]) -> Callable[[str], bool]:
    """Each text is filed under its least common word, so that many of them cost no more than one."""
    wholes = {whole for text in texts if len(whole := fold(text).rstrip(".!?")) >= _SHORTEST_QUOTE}
    counts = Counter(word for whole in wholes for word in set(all_words(whole)))
    filed: dict[str, list[str]] = {}
    for whole in wholes:
        if every := all_words(whole):
            filed.setdefault(min(every, key=counts.__getitem__), []).append(whole)

    def has_whole(content: str) -> bool:
        folded = fold(content)
        if len(wholes) <= _FEW:
            return any(whole in folded for whole in wholes)
        return any(whole in folded for word in set(all_words(folded)) for whole in filed.get(word, ()))

    return has_whole


def _phrases(text: str) -> set[str]:
    words = telling_words(text)
    codes = {word for word in words if len(word) >= 4 and re.search(r"\d", word)}
    return codes | {" ".join(words[start : start + _PHRASE]) for start in range(len(words) - _PHRASE + 1)}
