"""LoCoMo (Maharana et al., ACL 2024; CC BY-NC 4.0): long chats between two people, with questions."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from ..kernel import Memory, PagefaultError
from .conversation import Conversation, Question, grounded
from .downloads import Download
from .records import field, question_text, read_records, reading, text_field

URL = (
    "https://raw.githubusercontent.com/snap-research/locomo/"
    "3eb6f2c585f5e1699204e3c3bdf7adc5c28cb376/data/locomo10.json"
)
SHA256 = "79fa87e90f04081343b8c8debecb80a9a6842b76a7aa537dc9fdf651ea698ff4"
CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", 5: "adversarial"}


def fetch_locomo(path: Path | None = None, *, url: str = URL, sha256: str = SHA256) -> Path:
    """The user's own copy if they name one. Otherwise the published file, downloaded once."""
    return Download("LoCoMo", "locomo10.json", url, sha256, "PAGEFAULT_LOCOMO", "--locomo").fetch(path)


def read_locomo(path: Path, errata: Path | None = None) -> list[Conversation]:
    """The conversations in file order. Summaries and observations were never said, so they are left out."""
    conversations: list[Conversation] = []
    for number, sample in enumerate(read_records(path, "LoCoMo")):
        conversation = parse_conversation(sample, f"{path}, conversation {number}")
        # A copy of the held-out conversation would be trained on.
        if any(conversation.id == other.id for other in conversations):
            raise PagefaultError(f"{path} holds {conversation.id!r} twice.")
        conversations.append(conversation)
    if not conversations:
        raise PagefaultError(f"{path} holds no conversations.")
    if errata:
        _correct(conversations, errata)
    return list(map(grounded, conversations))


def parse_conversation(sample: Any, place: str) -> Conversation:
    with reading(place):
        name, entries = text_field(sample, "sample_id"), field(sample, "qa", list)
        memories = list(_messages(field(sample, "conversation", dict)))
        ids = {memory.id for memory in memories}
        if not memories:
            raise ValueError("it has no messages")
        if len(ids) < len(memories):
            raise ValueError("two messages have the same `dia_id`")
    questions = []
    for index, entry in enumerate(entries):
        with reading(f"{place}, question {index}"):
            questions.append(_question(index, entry, ids))
    today = max(memory.said_at.date() for memory in memories if memory.said_at)
    return Conversation(name, memories, questions, today, brief=True)


def _messages(dialogue: dict[str, Any]) -> Iterator[Memory]:
    # Some dates have no session, and `session_10` comes after `session_9`.
    sessions = [key for key in dialogue if re.fullmatch(r"session_\d+", key)]
    for session in sorted(sessions, key=lambda key: int(key.removeprefix("session_"))):
        said_at = _session_time(text_field(dialogue, f"{session}_date_time"))
        for turn in field(dialogue, session, list):
            content = text_field(turn, "text")
            if turn.get("blip_caption"):
                content = f"{content} [photo: {text_field(turn, 'blip_caption')}]".lstrip()
            if content:
                yield Memory(
                    content,
                    id=text_field(turn, "dia_id"),
                    speaker=text_field(turn, "speaker"),
                    session_id=session,
                    source="locomo",
                    source_role="user",
                    source_timestamp=said_at,
                )


def _session_time(text: str) -> datetime:
    try:
        return datetime.strptime(text, "%I:%M %p on %d %B, %Y")
    except ValueError:
        raise ValueError(f"the date {text!r} should read like '9:05 am on 2 March, 2021'") from None


def _question(index: int, entry: Any, ids: Collection[str]) -> Question:
    number = text_field(entry, "category")
    if not (category := CATEGORIES.get(int(number) if number.isdecimal() else 0)):
        raise ValueError(f"`category` is {number!r}, and should be 1 to 5")
    # `adversarial_answer` is the trap, never a target. A few adversarial questions do have an answer.
    answer = None if entry.get("answer") is None else text_field(entry, "answer")
    if not answer and category != "adversarial":
        raise ValueError("`answer` is missing")
    evidence = _evidence(entry.get("evidence"), ids)
    return Question(index, question_text(entry), answer or None, category, evidence)


def _evidence(cited: object, ids: Collection[str]) -> tuple[str, ...]:
    """Mend ids that were run together or mistyped, and drop those of messages that do not exist."""
    pairs = re.findall(r"D:?(\d+):(\d+)", str(cited))
    found = dict.fromkeys(f"D{int(session)}:{int(turn)}" for session, turn in pairs)
    return tuple(id for id in found if id in ids)


def _correct(conversations: list[Conversation], errata: Path) -> None:
    """Apply the audit in `dial481/locomo-audit` (CC BY-NC 4.0)."""
    for number, entry in enumerate(read_records(errata, "a list of LoCoMo errata")):
        with reading(f"{errata}, entry {number}"):
            conversation, question = _locate(conversations, entry)
            ids = {memory.id for memory in conversation.memories}
            evidence = _evidence(field(entry, "correct_evidence", list), ids)
            question = replace(question, evidence=evidence or question.evidence)
            if text_field(entry, "error_type") != "WRONG_CITATION":
                answer = re.sub(
                    r"(?<!\s)\s*\([^()]*\)", "", text_field(entry, "correct_answer")
                )  # Drop remarks.
                question = replace(question, answer=answer or question.answer, disputed=True)
            conversation.questions[question.index] = question


def _locate(conversations: list[Conversation], entry: Any) -> tuple[Conversation, Question]:
    name = text_field(entry, "question_id")
    if match := re.fullmatch(r"locomo_(\d+)_qa(\d+)", name):
        number, index = map(int, match.groups())
        if number < len(conversations) and index < len(conversations[number].questions):
            question = conversations[number].questions[index]
            if question.text == text_field(entry, "question"):
                return conversations[number], question
    raise ValueError(f"{name!r} matches no question in this copy of LoCoMo")
