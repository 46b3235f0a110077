import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from pagefault.cli.memory import app
from pagefault.kernel import PagefaultError, Reply


def memory(*arguments, input=None):
    return CliRunner().invoke(
        app, [*map(str, arguments), "--embedder", "none"], input, catch_exceptions=False
    )


def ask(*arguments, input=None):
    result = memory(*arguments, "--json", input=input)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def texts(*arguments):
    return [each["content"] for each in ask(*arguments)]


def test_put_correct_get_and_history():
    assert (
        memory("put", "--id", "home", "--text", "Rome", "--pinned", "--said-at", "2020-01-01").stdout
        == "home\n"
    )
    assert ask("put", "--id", "home", "--text", "Oslo")["pinned"]
    assert ask("correct", "home", "--text", "-", input="Lima\n")["supersedes"] == "home@2"
    assert texts("history", "home") == texts("list", "--all") == ["Rome", "Oslo", "Lima"]
    assert texts("list") == texts("search", "rome") == [ask("get", "home")["content"]] == ["Lima"]
    assert ask("get", "home", "--at", "2021-01-01")["content"] == "Rome"
    assert [entry["action"] for entry in ask("audit")] == ["add", "supersede", "supersede"]
    assert "Rome" not in memory("audit").stdout
    assert "[detail, pinned, superseded]  Rome" in memory("history", "home").stdout


def test_a_summary_outlasts_pinning_its_source_but_not_correcting_it():
    ask("put", "--id", "a", "--text", "Rome")
    ask("put", "--text", "Lives in Rome", "--type", "summary", "--from", "a")
    ask("put", "--id", "a", "--text", "Rome", "--pinned")
    assert texts("list", "--type", "summary") == ["Lives in Rome"]
    ask("correct", "a", "--text", "Oslo")
    assert texts("list") == ["Oslo"]


def test_search_finds_a_greeting_and_on_request_old_versions():
    ask("put", "--id", "a", "--text", "hello")
    assert texts("search", "hello") == ["hello"]
    ask("correct", "a", "--text", "goodbye")
    assert texts("search", "hello", "--all") == ["hello", "goodbye"]
    assert texts("search", "hello", "--limit", "0") == texts("search", "zeppelin") == []


def test_a_duplicate_gets_the_id_that_it_already_has():
    assert ask("put", "--text", "I like tea")["id"] == ask("put", "--text", "i like  TEA")["id"]


def test_lifetimes_and_scopes():
    ask("put", "--text", "brief", "--ttl-seconds", "1e-6")
    ask("put", "--text", "scratch", "--kind", "session", "--session-id", "s")
    ask("put", "--text", "lasting", "--session-id", "s", "--jurisdiction", "EU")
    ask("put", "--text", "bob's", "--scope", "user:bob")
    assert texts("list") == ["scratch", "lasting"]
    assert texts("list", "--jurisdiction", "EU") == texts("list", "--limit", "1") == ["lasting"]
    for command in (["prune"], ["clear-session", "s"], ["forget-scope"]):
        assert ask(*command, "--yes") == {"erased": 1}
    assert texts("list") == []
    assert texts("list", "--scope", "user:bob") == ["bob's"]


@pytest.mark.parametrize("command", [["delete", "a"], ["clear-session"], ["forget-scope"]])
def test_destroying_asks_first(command):
    ask("put", "--id", "a", "--text", "x", "--kind", "session")
    for answer in ("n\n", ""):
        with pytest.raises(PagefaultError, match="Nothing was erased"):
            memory(*command, input=answer)
    assert texts("list") == ["x"]
    assert "Erased 1 memory." in memory(*command, input="y\n").stdout


def test_delete_says_where_the_text_still_is():
    ask("put", "--id", "a", "--text", "pin 4417")
    ask("put", "--id", "b", "--text", "My PIN 4417 again")
    assert ask("delete", "a", "--yes") == {"erased": 1, "ids": ["a"], "still_said_in": ["b"]}


def test_export_then_import_restores(tmp_path):
    ask("put", "--id", "a", "--text", "Zürich")
    ask("correct", "a", "--text", "東京")
    ask("export", "--out", backup := tmp_path / "backup.json")
    assert json.loads(backup.read_text()) == ask("export")
    assert backup.stat().st_mode & 0o777 == 0o600
    other = ("--db", tmp_path / "other.db")
    assert [ask("import", backup, *other)["added"] for _ in range(2)] == [2, 0]
    assert ask("history", "a", *other) == ask("history", "a")
    assert ask("verify", *other)["ok"]
    with pytest.raises(PagefaultError, match="the store itself"):
        memory("export", "--out", other[1], *other)


def test_forming_an_import_is_opt_in_estimated_and_resumable(tmp_path, monkeypatch):
    class Model:
        def reply(self, messages):
            last = messages[-1]["content"].rpartition("\n")[2]
            return Reply(["yes" if "yes or no" in last else f"pets | {last[-3:]} | called {last[-3:]}"])

    monkeypatch.setattr("pagefault.inference.models.open_model", lambda name: Model())
    log = tmp_path / "log.jsonl"
    log.write_text(
        "\n".join(
            json.dumps({"text": f"My pet is called {pet}", "date": f"202{n}-01-01"})
            for n, pet in enumerate(["cat", "dog"])
        )
    )
    assert "Added 2 memories" in memory("import", log).stdout
    assert "at least 2 model calls" in memory("import", log, "--form", input="n\n").stderr
    assert texts("list", "--type", "detail") == []
    assert ask("import", log, "--form", "--yes", "--calls", "1")["calls_left"] == 1
    assert ask("form", "--yes") == {"formed": 1, "calls_left": 0}
    assert texts("list", "--type", "detail") == [
        f"Pets {pet}: My pet is called {pet}" for pet in ("dog", "cat")
    ]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["get", "a"], "no memory 'a'"),
        (["correct", "a", "--text", "x"], "no memory 'a'"),
        (["delete", "a", "--yes"], "no memory 'a'"),
        (["put", "--text", " "], "blank"),
        (["put", "--text", "x", "--ttl-seconds", "0"], "above 0"),
        (["put", "--text", "x", "--metadata", "{"], "not valid JSON"),
        (["import", "missing.zip"], "No such file"),
        (["export"], "no store"),
        (["verify", "--db", "missing.db"], "no store"),
    ],
)
def test_bad_input_names_its_cause_and_makes_no_store(command, cause, pagefault_home):
    with pytest.raises(PagefaultError, match=cause):
        memory(*command)
    assert not pagefault_home.exists()


def test_verify_runs_a_self_test_without_a_store_and_fails_on_a_bad_one(pagefault_home):
    assert all(ask("verify")["self_test"].values())
    ask("put", "--text", "x")
    (pagefault_home / "memory.db").chmod(0o644)
    assert memory("verify").exit_code == 1


def test_remembered_text_cannot_drive_the_terminal():
    ask("put", "--text", "\x1b[2J[bold]x")
    assert "\ufffd[2J[bold]x" in memory("list").stdout


def test_the_commands_load_nothing_heavy():
    script = """
import sys
from pagefault.cli.memory import app
for command in (["put", "--text", "tea"], ["list"], ["verify"], ["export"], ["forget-scope", "--yes"]):
    app([*command, "--embedder", "none"], standalone_mode=False)
    assert not {"mlx", "numpy", "transformers"} & set(sys.modules), command
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_a_backup_is_a_store_and_an_erasure_names_it(tmp_path):
    ask("put", "--id", "a", "--text", "pin 4417")
    assert ask("backup", out := tmp_path / "backup.db") == {"out": str(out)}
    assert ask("delete", "a", "--yes")["backups"] == [str(out.resolve())]
    assert texts("list", "--db", out) == ["pin 4417"]


@pytest.mark.parametrize("name", ["empty.md", "empty.txt", "empty.json"])
def test_an_empty_file_holds_nothing_to_import(name, tmp_path):
    (tmp_path / name).touch()
    with pytest.raises(PagefaultError, match="holds nothing to import"):
        memory("import", tmp_path / name)


def test_restore_asks_first_and_keeps_what_was_erased_erased(tmp_path):
    for id in ("kept", "erased"):
        ask("put", "--id", id, "--text", id)
    ask("backup", backup := tmp_path / "backup.db")
    ask("delete", "erased", "--yes"), ask("put", "--text", "later")
    with pytest.raises(PagefaultError, match="Nothing was restored"):
        memory("restore", backup, input="n\n")
    assert texts("list") == ["kept", "later"]
    assert (ask("restore", backup, "--yes")["left_out"], texts("list")) == (1, ["kept"])
