"""SQuAD 2.0 (Rajpurkar, Jia and Liang, ACL 2018; CC BY-SA 4.0): questions that people wrote on Wikipedia."""

import re
from pathlib import Path
from typing import Any

from ..kernel import Memory
from .conversation import Conversation, Question
from .records import field, read_document, reading

_SENTENCE = re.compile(r"\S.*?(?:(?<=[a-z0-9)\"]{2}[.!?])(?=\s+[A-Z])|\Z)", re.DOTALL)


def read_squad(path: Path, paragraphs: int) -> list[Conversation]:
    """The first paragraphs of each article, as sessions with a memory for each sentence."""
    with reading(str(path)):
        return [_article(each, paragraphs) for each in field(read_document(path), "data", list)]


def _article(article: Any, paragraphs: int) -> Conversation:
    memories: list[Memory] = []
    questions: list[Question] = []
    for number, paragraph in enumerate(field(article, "paragraphs", list)[:paragraphs]):
        sentences = {f"{number}:{s.start()}": s for s in _SENTENCE.finditer(field(paragraph, "context", str))}
        memories += [
            Memory(s[0], id, session_id=str(number), source_role="user") for id, s in sentences.items()
        ]
        for asked in field(paragraph, "qas", list):
            for answer in asked["answers"][:1]:
                evidence = [id for id, s in sentences.items() if s.start() <= answer["answer_start"]][-1:]
                questions.append(
                    Question(len(questions), asked["question"], answer["text"], "fact", (*evidence,))
                )
    return Conversation(field(article, "title", str), memories, questions)
