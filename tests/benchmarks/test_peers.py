import json
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import date
from importlib.util import find_spec

import pytest
from standin import letters

from pagefault.benchmarks import peers
from pagefault.data_prep.conversation import Conversation, Question
from pagefault.evaluation.predictions import EvalSet
from pagefault.evaluation.replies import SavedReplies
from pagefault.kernel import Memory, PagefaultError, Profile, Reply


class Letters:
    name = "letters"

    def embed(self, texts, query=False):
        return [letters(text) for text in texts]


@dataclass
class Reader:
    """It gives mem0 the wrong locker to keep, and answers with the number that it is shown."""

    model: str = "reader"
    adapter: None = None
    longest_prompt: int = 8000

    def reply(self, messages):
        shown = " ".join(message["content"] for message in messages)
        if "Observation Date" in shown:
            assert "2 May 2025" in shown
            return Reply([json.dumps({"memory": [{"text": "The user's locker is 77."}]})])
        return Reply([next((number for number in ("341", "77") if number in shown), "I don't know.")])

    def at(self, *_):
        return SavedReplies(None, lambda: self)


def compare():
    said = Memory("my locker is 341", id="a", source_role="user", source_timestamp="2025-05-02")
    asked = [
        Question(n, "which is my locker?", answer, "fact") for n, answer in enumerate(("341", "341", "77"))
    ]
    questions = EvalSet([Conversation("pat", [said], asked, today=date(2025, 6, 1))], Profile(), Letters())
    return peers.run(questions, Reader(), lambda *_: nullcontext(lambda: None))[0].rows


@pytest.mark.skipif(not find_spec("mem0"), reason="mem0 is an optional extra")
def test_mem0_answers_from_what_it_extracted_and_pays_for_it():
    rows = compare()
    assert {name: row[1] for name, row in rows.items()} == {
        "base": 1,
        "plain RAG": 1,
        "whole chat": 1,
        "mem0": 2,
    }
    assert rows["mem0"][3] > 1000 and rows["base"][3] == 0


def test_without_mem0_it_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(peers, "find_spec", lambda name: None)
    with pytest.raises(PagefaultError, match=r"\[mem0\]"):
        compare()
