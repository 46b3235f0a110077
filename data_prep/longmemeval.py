"""LongMemEval (Wu et al., ICLR 2025; MIT): each question has its own history of chats with an assistant."""

import re
from datetime import datetime
from pathlib import Path
from typing import Any

from ..kernel import Memory, PagefaultError
from .conversation import Conversation, Question
from .records import field, question_text, read_records, reading, text_field


def read_longmemeval(path: Path) -> list[Conversation]:
    """One conversation a question, named by its `question_id`. The category is its `question_type`."""
    conversations = []
    for number, entry in enumerate(read_records(path, "LongMemEval")):
        with reading(f"{path}, question {number}"):
            conversations.append(_conversation(entry))
    if not conversations:
        raise PagefaultError(f"{path} holds no questions.")
    return conversations


def _conversation(entry: Any) -> Conversation:
    name = text_field(entry, "question_id")
    times, sessions = field(entry, "haystack_dates", list), field(entry, "haystack_sessions", list)
    if len(times) != len(sessions) or not all(isinstance(turns, list) for turns in sessions):
        raise ValueError("`haystack_sessions` should hold one list of turns for each of `haystack_dates`")

    memories, evidence = [], []
    # The file's own session ids give the answer away, so sessions are numbered in time order instead.
    dated = sorted(zip(map(_time, times), sessions, strict=True), key=lambda session: session[0])
    for session, (said_at, turns) in enumerate(dated, 1):
        for position, turn in enumerate(turns, 1):
            if not (content := text_field(turn, "content")):
                continue
            if (role := text_field(turn, "role").lower()) not in ("user", "assistant"):
                raise ValueError(f"a turn's `role` is {role!r}, and should be 'user' or 'assistant'")
            memory = Memory(
                content,
                id=f"s{session}:{position}",
                session_id=f"s{session}",
                source="longmemeval",
                source_role=role,
                source_timestamp=said_at,
            )
            memories.append(memory)
            if turn.get("has_answer") is True:
                evidence.append(memory.id)

    answer = None if name.endswith("_abs") else text_field(entry, "answer")
    category = text_field(entry, "question_type")
    question = Question(0, question_text(entry), answer, category, tuple(evidence))
    return Conversation(name, memories, [question], _time(text_field(entry, "question_date")).date())


def _time(text: object) -> datetime:
    try:
        return datetime.strptime(re.sub(r"\(\w+\)", "", str(text)).strip(), "%Y/%m/%d %H:%M")
    except ValueError:
        raise ValueError(f"the date {text!r} should read like '2021/03/02 (Tue) 09:05'") from None
