import json
import math

import pytest
from lockers import GYM, prompt, tiny_settings

from pagefault.data_prep.conversation import Question
from pagefault.evaluation.models import CachedModel
from pagefault.evaluation.replies import SavedReplies
from pagefault.inference.chat_format import ChatFormat
from pagefault.jobs.own_words import _ASSISTING, _WINDOWS_AT_ONCE, OPEN, use_own_words
from pagefault.kernel import Reply
from pagefault.training.data import open_data
from pagefault.training.examples import Examples
from pagefault.training.rows import read_rows

SAYS = {
    "own": "120 and 35 make 155.",
    "helped": "It is 115.",
    "helped alone": "That comes to 155.",
    "wrong": "It is 9.",
    "wrong alone": "I don't know.",
    "rambles": "155, " + "and so on " * 60,
    "rambles alone": "CONTEXT_NEEDED: total",
    "recites": "[2 May] User: 155",
    "recites alone": "The memories say 155.",
    "is me": "My total is 155.",
    "is me alone": "I spent 155.",
    "Today is Monday.": "I have no memory of that.",
    "got the job": "Well done!",
    "essay": "First, " * 60,
    "advice": "Sleep early.",
    "silent": "CONTEXT_NEEDED: advice",
}


class Base:
    def __init__(self, tokenizer):
        self.model, self.asked = tokenizer, []

    def reply(self, messages):
        self.asked.append(messages[-1]["content"])
        return Reply([SAYS[messages[-1]["content"].partition("\n")[0]]])

    def at(self, *_):
        return SavedReplies("base", lambda: self)


def chat(text):
    return [{"role": "system", "content": "Memories"}, {"role": "user", "content": text}]


def answered(text, window="a", reply="155"):
    return {"messages": [*chat(text), {"role": "assistant", "content": reply}], "window": window}


def graded(text, window="a"):
    question = Question(0, "total?", "155", "sum").to_dict()
    return answered(text, window) | {"question": question, "evidence": chat(f"{text} alone")}


def prepared(folder, train, unanswered=()):
    for name, rows in (("train.jsonl", train), ("valid.jsonl", [graded("own", "v")]), (OPEN, unanswered)):
        (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def targets(path):
    return [row.messages[-1]["content"] for row in read_rows(path)]


def test_only_a_right_and_short_reply_replaces_the_written_one(tiny_model, tmp_path):
    train = [
        *map(graded, ("own", "helped", "wrong", "rambles", "recites", "is me")),
        answered("pin?", reply="CONTEXT_NEEDED: pin"),
    ]
    texts = ("advice", "silent", "Today is Monday.\n\ngot the job")
    unanswered = [{"messages": chat(text), "window": "a", "kind": "general"} for text in texts]
    for computed in (15, 0):  # The second time, as after a kill, every reply is saved.
        prepared(tmp_path, train, unanswered)
        use_own_words(tmp_path, base := Base(tiny_model), math.inf)
        assert len(base.asked) == computed
        wanted = [
            SAYS["own"],
            SAYS["helped alone"],
            "155",
            "155",
            "155",
            "155",
            "CONTEXT_NEEDED: pin",
            SAYS["advice"],
            SAYS["got the job"],
        ]
        assert targets(tmp_path / "train.jsonl") == wanted
    assert read_rows(tmp_path / "train.jsonl")[0].messages[:-1] == chat("own")


def test_a_reply_that_was_cut_is_not_taught_to_end_there(tiny_model, tmp_path):
    prepared(
        tmp_path, [graded("own")], [{"messages": chat(text), "window": "a"} for text in ("advice", "essay")]
    )
    use_own_words(tmp_path, Base(tiny_model), math.inf)
    (window,) = Examples(tmp_path / "train.jsonl", format := ChatFormat(tiny_model), 2000)
    assert [branch.reply[-1] == format.end_of_turn for branch in window.branches] == [True, True, False]


@pytest.mark.parametrize(("seconds", "windows"), [(1e-9, _WINDOWS_AT_ONCE), (math.inf, 8)])
def test_windows_that_there_was_no_time_for_are_left_out(tiny_model, tmp_path, seconds, windows):
    prepared(tmp_path, [graded("own", window) for window in "abcdefgh"])
    use_own_words(tmp_path, Base(tiny_model), seconds)
    assert targets(tmp_path / "train.jsonl") == [SAYS["own"]] * windows
    assert targets(tmp_path / "valid.jsonl") == [SAYS["own"]]


def test_a_real_model_writes_the_open_rows(tiny_model, tmp_path):
    prepared(tmp_path, [graded("own")], [{"messages": prompt(GYM), "window": "a", "kind": "general"}])
    base = CachedModel(tiny_model, 4)
    use_own_words(tmp_path, base, math.inf)
    written, sampled = targets(tmp_path / "train.jsonl")
    assert written == "155"
    assert sampled == "".join(base.at(2.0, 64).reply(prompt(f"{GYM}\n\n{_ASSISTING}")).pieces).strip()


def test_unsampled_open_rows_still_teach_that_they_need_no_fault(tiny_model, tmp_path):
    prepared(tmp_path, [graded("own")], [{"messages": chat("hello"), "window": "a", "kind": "general"}])
    (tmp_path / "manifest.json").write_text('{"limits": {}}')
    (window,) = open_data(tmp_path, ChatFormat(tiny_model), tiny_settings(tiny_model)).train
    assert [(branch.kind, len(branch.scored) == 1) for branch in window.branches] == [
        ("answer", False),
        ("general", True),
    ]
