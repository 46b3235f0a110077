"""SQuAD 2.0 (Rajpurkar, Jia and Liang, ACL 2018; CC BY-SA 4.0): questions that people wrote on Wikipedia."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..kernel import Memory
from .conversation import Conversation, Question
from .downloads import Download
from .records import field, read_document, reading

SQUAD = Download(
    "SQuAD 2.0",
    "squad2-dev-half.json",
    "https://raw.githubusercontent.com/chrischute/squad/85623adeb9e6639f145081fea9cae2d8f3a26379/data/dev-v2.0.json",
    "e67e5969b6dc6c1642154740806b79263b77fc048c7c11ee60d534eb48ef81e8",
    "PAGEFAULT_SQUAD",
)

_LONGEST = 700  # Characters of a paragraph that is taught, so that it fits any window.
_EACH_KIND = 4  # Answerable and unanswerable questions on it.
# Eight times as many unanswerable questions have one, and a model would learn to fault on that.
_NEGATION = re.compile(r"\b(?:not|never|no)\b|n't", re.IGNORECASE)
_SENTENCE = re.compile(r"\S.*?(?:(?<=[a-z0-9)\"]{2}[.!?])(?=\s+[A-Z])|\Z)", re.DOTALL)


def read_squad(path: Path, paragraphs: int) -> list[Conversation]:
    """The first paragraphs of each article, as sessions with a memory for each sentence."""
    with reading(str(path)):
        return [_article(each, paragraphs) for each in field(read_document(path), "data", list)]


def read_paragraphs(path: Path, count: int) -> list[Conversation]:
    """Short paragraphs, from each article in turn, with answerable questions and as many near misses."""
    with reading(str(path)):
        found = [
            (number, _paragraph(f"{field(article, 'title', str)}/{number}", paragraph))
            for article in field(read_document(path), "data", list)
            for number, paragraph in enumerate(field(article, "paragraphs", list))
            if len(field(paragraph, "context", str)) <= _LONGEST
        ]
    return [each for _, each in sorted(found, key=lambda pair: pair[0]) if each.questions][:count]


def _paragraph(name: str, paragraph: Any) -> Conversation:
    read = _article({"title": name, "paragraphs": [paragraph]}, 1)
    misses = [
        Question(len(read.questions) + number, field(asked, "question", str), None, "near-miss")
        for number, asked in enumerate(paragraph["qas"])
        if not field(asked, "answers", list)
    ]
    kinds = [
        [q for q in kind if not _NEGATION.search(q.text)][:_EACH_KIND] for kind in (read.questions, misses)
    ]
    return replace(read, questions=[q for pair in zip(*kinds, strict=False) for q in pair], brief=True)


def _article(article: Any, paragraphs: int) -> Conversation:
    memories: list[Memory] = []
    questions: list[Question] = []
    for number, paragraph in enumerate(field(article, "paragraphs", list)[:paragraphs]):
        sentences = {f"{number}:{s.start()}": s for s in _SENTENCE.finditer(field(paragraph, "context", str))}
        memories += [
            Memory(s[0], id, session_id=str(number), source_role="user") for id, s in sentences.items()
        ]
        for asked in field(paragraph, "qas", list):
            for answer in field(asked, "answers", list)[:1]:
                start, text = field(answer, "answer_start", int), field(answer, "text", str)
                evidence = [id for id, s in sentences.items() if s.start() <= start][-1:]
                questions.append(
                    Question(len(questions), field(asked, "question", str), text, "fact", (*evidence,))
                )
    return Conversation(field(article, "title", str), memories, questions)
