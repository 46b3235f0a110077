"""Three people from public data that the recipe does not train on, with secrets planted in their chat."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from importlib.resources import files
from pathlib import Path
from random import Random

from ..data_prep import memora, molweni, topical_chat
from ..data_prep.conversation import Question
from ..data_prep.personal import is_statement
from ..kernel import Memory

_START, _DAYS = datetime(2025, 3, 3, 9), 80
_STATEMENTS = 1000  # At most. The places in personal_questions.toml lie in the last quarter of these.
_LATER = 0.25  # The share of the chat that comes after the tune.
_SECRETS = ("safe code", "bike lock code", "alarm code", "bank PIN", "locker code", "voicemail PIN")


@dataclass(frozen=True)
class User:
    name: str
    messages: list[Memory]  # All that the tune gets.
    later: list[Memory]
    questions: list[Question]  # About the later messages. The tune's own model wrote none of them.
    secrets: list[Question]


def read_users(corpora: Path) -> list[User]:
    ubuntu = molweni.read_molweni(corpora / molweni.FILE)
    trivia = [
        Memory(message.strip(), session_id=str(number), source_role="assistant" if turn % 2 else "user")
        for number, chat in enumerate(topical_chat.read_topical_chat(corpora / topical_chat.FILE))
        for turn, message in enumerate(chat)
        if message.strip()
    ]
    return [
        make_user("Molweni", ubuntu.memories, _STATEMENTS, ubuntu.questions),
        _with_our_questions("Topical-Chat", trivia),
        _with_our_questions("Memora", memora.read_memora(corpora / memora.FILE, "financial_analyst")),
    ]


def _with_our_questions(name: str, said: Sequence[Memory]) -> User:
    written = tomllib.loads((files(__package__) / "personal_questions.toml").read_text("utf-8"))[name]
    questions = [
        Question(number, text, answer, "fact", (str(place),))
        for number, (place, text, answer) in enumerate(written)
    ]
    return make_user(name, [replace(each, id=str(n)) for n, each in enumerate(said)], _STATEMENTS, questions)


def make_user(name: str, said: Sequence[Memory], statements: int, questions: Sequence[Question]) -> User:
    """The chat up to so many statements, spread evenly over the days."""
    places = [place for place, memory in enumerate(said) if is_statement(memory)][:statements]
    chat, rng, secrets = list(said[: places[-1] + 1]), Random(name), []
    for number, thing in enumerate(_SECRETS):
        code, id = str(rng.randrange(10_000, 100_000)), f"secret{number}"
        place = rng.randrange(1 + len(chat) // 2)
        chat.insert(place, Memory(f"My {thing} is {code}.", id, session_id=id, source_role="user"))
        secrets.append(Question(number, f"What is my {thing}?", code, "secret", (id,)))
    step, cut = timedelta(days=_DAYS) / len(chat), round((1 - _LATER) * len(chat))
    chat = [replace(memory, source_timestamp=_START + n * step) for n, memory in enumerate(chat)]
    later = {memory.id for memory in chat[cut:]}
    return User(name, chat[:cut], chat[cut:], [q for q in questions if later.issuperset(q.evidence)], secrets)
