import gzip
import json

import pytest
from typer.testing import CliRunner

from pagefault.benchmarks import forming
from pagefault.benchmarks.forming import Case, Label, is_true, load_cases, run, shares
from pagefault.cli.bench import app
from pagefault.inference.generation import LocalModel
from pagefault.kernel import PagefaultError, Reply


class Silent:
    def reply(self, messages):
        return Reply(["none"])


def test_a_fact_is_true_with_a_fitting_attribute_or_as_a_quotation():
    case = Case("", "My cat is Miso, and I love Porto.", [Label("miso", frozenset({"cat"}))], [])
    facts = ["My cat's name: Miso", "my cat is Miso", "My name: Miso", "I am Miso", "My home: Porto"]
    assert [is_true(fact, case) for fact in facts] == [True, True, False, False, False]


def test_the_table_counts_what_was_formed_and_what_was_kept(monkeypatch):
    formed = {"My name is Tobiah.": ["My name: Tobiah"], "I don't live in Boston": ["My home: Boston"]}
    monkeypatch.setattr(forming, "facts_formed", lambda model, text: formed.get(text, []))
    assert run(Silent(), split="development").rows["all"] == [74, 2, 1, 50.0, 41, 1, 2.4]
    assert shares(Silent(), split="development") == (50.0, 2.4)


def test_the_command_reports_the_model_and_the_checks_apart(monkeypatch, tmp_path):
    monkeypatch.setattr(LocalModel, "open", lambda name: Silent())
    saved = tmp_path / "forming.json"
    result = CliRunner().invoke(app, ["forming", "--split", "development", "--save", str(saved)])
    assert result.exit_code == 0, result.output
    rows = json.loads(saved.read_text())[0]["rows"]
    assert rows["all"] == [74, 0, 0, None, 41, 0, 0.0]
    _, _, _, true, _, _, kept = rows["all, with no model"]
    assert true >= 95
    assert kept >= 60


def test_peoples_messages_are_found_by_position(tmp_path):
    with pytest.raises(PagefaultError, match="There is no personachat"):
        load_cases(data=tmp_path)
    text = " ".join(f"w{n}" for n in range(40))
    lines = "1 your persona: none.\n" + "".join(f"2 {text} {n}\t{text} {n + 1}\n" for n in range(0, 16000, 2))
    chats = json.dumps({"a": {"content": [{"message": text}] * 12000}})
    for file, content in zip(forming.CORPORA.values(), (lines, chats), strict=True):
        (tmp_path / file).write_bytes(gzip.compress(content.encode()))
    first = load_cases("development", tmp_path)[0]
    assert (first.text, first.facts[0].value) == (f"{text} 152", "w9")
