import json

import pytest
from scripted import Scripted
from typer.testing import CliRunner

from pagefault.benchmarks import corrections
from pagefault.benchmarks.forming import Labelled, load_chats, meets, run
from pagefault.cli.bench import app
from pagefault.kernel import PagefaultError, Reply


def test_a_fact_meets_a_label_only_with_all_of_its_patterns():
    facts = ["My diet: don't eat pork", "My diet: pork", "My pork: NO"]
    assert [meets([fact], ["pork don't|no"]) for fact in facts] == [True, False, True]


def test_the_table_counts_what_was_formed_kept_and_replaced():
    chat = [
        Labelled("I live in Ghent", ["home ghent"]),
        Labelled("I live in fear", also=["^(?!my.home) fear"]),
        Labelled("Now I live in Oslo", ["home oslo"], ends=["ghent"]),
    ]
    figures, true, *_ = run(Scripted("identity | home | Ghent", "identity | home | fear", "none"), [chat])
    assert list(figures.rows.values()) == [[2, 1, 50.0], [2, 1, 50.0], [1, 0, 0.0], [1, 0, 0.0]]
    assert true.rows["I live in fear → My home: fear"] == [0]


def test_the_command_saves_what_a_model_that_forms_nothing_missed(monkeypatch, tmp_path):
    monkeypatch.setattr("pagefault.inference.models.open_model", lambda name: Scripted(*["none"] * 99))
    saved = tmp_path / "forming.json"
    result = CliRunner().invoke(app, ["forming", "--split", "development", "--save", str(saved)])
    assert result.exit_code == 0, result.output
    stated = sum(len(message.facts) for chat in load_chats("development") for message in chat)
    assert json.loads(saved.read_text())[0]["rows"]["stated facts that are kept"] == [stated, 0, 0.0]


def test_the_splits_share_no_message():
    development, test = (
        {m.text for chat in load_chats(name) for m in chat} for name in ("development", "test")
    )
    assert development.isdisjoint(test)
    with pytest.raises(PagefaultError, match="development and test"):
        load_chats("valid")


def test_each_route_puts_its_correction_before_the_model():
    class Reader:
        def reply(self, messages):
            if "topic | attribute" in messages[0]["content"]:
                last = messages[-1]["content"]
                return Reply(["yes" if "writer state" in last else "house | locker | 627"])
            shown = " ".join(each["content"] for each in messages)
            return Reply([next((word for word in ("158", "no longer") if word in shown), "627")])

    assert list(corrections.run(Reader()).rows.values()) == [[1]] * len(corrections.ROUTES)
