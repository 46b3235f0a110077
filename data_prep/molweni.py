"""Molweni (Li et al., COLING 2020; Apache-2.0): Ubuntu group chats, with questions that students wrote."""

from dataclasses import replace
from pathlib import Path

from ..kernel import Memory
from .conversation import Conversation, Question
from .records import field, read_document, reading

FILE = "molweni-mrc-test.json.gz"


def read_molweni(path: Path) -> Conversation:
    """All its chats in one, with each question whose answer is within one message of its own chat.

    The chats overlap, so a message that repeats is kept once and evidence is matched by text.
    """
    memories: dict[tuple[str, str], Memory] = {}
    questions: dict[tuple[str, str], Question] = {}
    with reading(str(path)):
        for number, chat in enumerate(field(field(read_document(path), "data", dict), "dialogues", list)):
            said = [(field(each, "speaker", str), field(each, "text", str)) for each in chat["edus"]]
            for key in said:
                memory = Memory(key[1], str(len(memories)), speaker=key[0], session_id=str(number))
                memories.setdefault(key, replace(memory, source_role="user"))
            for asked in field(chat, "qas", list):
                answer = "" if asked["is_impossible"] else asked["answers"][0]["text"].lower().strip()
                holding = {memories[key].id for key in said if answer and answer in key[1].lower()}
                if len(holding) == 1:
                    text, (id,) = field(asked, "question", str), holding
                    questions.setdefault((text, id), Question(len(questions), text, answer, "fact", (id,)))
    return Conversation("molweni", list(memories.values()), list(questions.values()))
