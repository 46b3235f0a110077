"""The benchmarks that compare adapters, and the one of the code driver."""

import json
import re
from datetime import date

import pytest
from lockers import GYM
from typer.testing import CliRunner

from pagefault.benchmarks import code_recall, decisions, sums
from pagefault.cli.app import app
from pagefault.data_prep.conversation import Conversation, Question
from pagefault.inference.generation import LocalModel
from pagefault.kernel import Memory, PagefaultError, Profile, Reply
from pagefault.kernel.text.dates import write_day
from pagefault.kernel.window import estimate_tokens


def test_a_tuned_first_token_separates_faults_from_answers(tiny_adapter, locker_examples):
    table = decisions.run(LocalModel.open(adapter=tiny_adapter), decisions.draw(locker_examples, 3))
    assert sorted(table.rows.values(), key=str) == [[2, 0.0, None], [2, 100.0, 1.0]]


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_any_line_ending_gives_the_same_rows_and_an_empty_file_is_refused(locker_examples, tmp_path, ending):
    (tmp_path / "valid.jsonl").write_text((locker_examples / "valid.jsonl").read_text(), newline=ending)
    assert decisions.draw(tmp_path, 9) == decisions.draw(locker_examples, 9)
    (tmp_path / "valid.jsonl").write_text(ending)
    with pytest.raises(PagefaultError, match="holds no examples"):
        decisions.draw(tmp_path, 9)


def test_sums_count_only_what_the_calculator_got_right():
    eval_set = sums.sums_to_ask(10, Profile())
    calculations = {
        f"Today is {write_day(chat.today)}.\n\n{question.text}": question.calculation
        for chat in eval_set.conversations
        for question in chat.questions
    }

    class Caller:
        def reply(self, messages):
            asked = messages[-1]["content"]
            if result := re.search("^> (.*)", asked, re.MULTILINE):
                return Reply([f"That makes {result[1]}."])
            calculation = calculations[asked]
            return Reply([f"CALC_NEEDED: {calculation}" if calculation else "No idea."])

    assert sums.run(eval_set, {"caller": Caller()}).rows == {
        "caller, calculator off": [0, 0, 0, 0],
        "caller, calculator on": [100, 100, 0, 0],
    }


def test_sums_score_the_base_model_and_the_adapter_apart(tiny_adapter, monkeypatch):
    """The tiny adapter knows only lockers, so it is asked about one."""
    told = Memory("My gym locker is 5821.", source_role="user")
    questions = [Question(0, GYM, "5822", sums.SUM), Question(1, GYM, "5821", "single-hop")]
    chat = Conversation("lockers", [told], questions, date(2024, 3, 5))
    monkeypatch.setattr(sums, "generate_sums", lambda *_, **__: [chat])
    done = CliRunner().invoke(app, ["bench", "sums", str(tiny_adapter), "--json"], catch_exceptions=False)
    (table,) = json.loads(done.stdout)
    assert table["rows"]["base, calculator off"] == table["rows"]["base, calculator on"] == [0, 0, 0, 0]
    assert table["rows"]["tuned, calculator off"] == [0, 0, 100, 0]


def test_a_docstring_is_the_question_and_is_not_in_the_index(tmp_path):
    (tmp_path / "a.py").write_text(
        'def brew_tea(leaves):\n    """Brew some tea from loose leaves."""\n    return leaves\n\n'
        'def f():\n    """Quietly feed the hungry village cats."""\n'
    )
    (table,) = code_recall.run(tmp_path, None, estimate_tokens)
    assert table.rows["code driver, keywords"][:4] == [50, 50, 100, 100]
