"""SQuAD 2.0 (Rajpurkar, Jia and Liang, ACL 2018; CC BY-SA 4.0): questions that people wrote on Wikipedia."""

from itertools import accumulate
from pathlib import Path
from typing import Any

from ..kernel import Memory
from ..kernel.text.sentences import sentences
from .conversation import Conversation, Question
from .records import field, read_document, reading


def read_squad(path: Path, paragraphs: int) -> list[Conversation]:
    """The first paragraphs of each article, as sessions with a memory for each sentence."""
    with reading(str(path)):
        return [_article(each, paragraphs) for each in field(read_document(path), "data", list)]


def _article(article: Any, paragraphs: int) -> Conversation:
    memories: list[Memory] = []
    questions: list[Question] = []
    for number, paragraph in enumerate(field(article, "paragraphs", list)[:paragraphs]):
        said = sentences(field(paragraph, "context", str))
        starts = {f"{number}:{at}": at for at in accumulate(map(len, said[:-1]), initial=0)}
        memories += [
            Memory(text.strip(), id, session_id=str(number), source_role="user")
            for id, text in zip(starts, said, strict=False)
            if text.strip()
        ]
        for asked in field(paragraph, "qas", list):
            for answer in field(asked, "answers", list)[:1]:
                start, text = field(answer, "answer_start", int), field(answer, "text", str)
                evidence = [id for id, at in starts.items() if at <= start][-1:]
                questions.append(
                    Question(len(questions), field(asked, "question", str), text, "fact", (*evidence,))
                )
    return Conversation(field(article, "title", str), memories, questions)
