import pytest
from commands import error_line, pagefault, pagefault_json

from pagefault.kernel import Kernel, Memory


@pytest.fixture
def store(tmp_path):
    with Kernel.open(tmp_path / "m.db", embedder=None) as kernel:
        kernel.add(
            [
                Memory("I ran a [bold]marathon\x1b[2J yesterday.", id="run", source_timestamp="2023-05-08"),
                Memory("No peanuts.", id="diet", pinned=True),
            ]
        )
    return ["--db", tmp_path / "m.db"]


def test_page_shows_the_window_and_why(store):
    shown = pagefault("page", "When was my marathon?", "--explain", "--embedder", "none", *store).stdout
    assert "[Monday 8 May 2023]\nNote: I ran a [bold]marathon\ufffd[2J yesterday (7 May 2023)." in shown
    assert "diet: pinned" in shown
    assert "run: score" in shown


def test_page_as_json(store):
    report = pagefault_json("page", "marathon", "--explain", "--embedder", "none", *store)
    assert [memory["id"] for memory in report["memories"]] == ["run", "diet"]
    assert [each["reason"] for each in report["explanation"]] == ["pinned", "ranked"]
    assert "keywords" in report["explanation"][1]["signals"]


@pytest.mark.parametrize("adapter", ["reference", "none"])
def test_page_shows_what_the_model_is_given(tmp_path, adapter):
    with Kernel.open(tmp_path / "m.db", embedder=None) as kernel:
        kernel.add(Memory(f"Keep rule {n} in mind. " * 12, pinned=True) for n in range(8))  # Too many to fit.
        kernel.add([Memory("My marathon was in Porto.", source_role="user", source_timestamp="2023-05-08")])
    question = "Where was my marathon?"
    options = ["--adapter", adapter, "--embedder", "none", "--db", tmp_path / "m.db"]
    shown = pagefault("page", question, *options)
    why = pagefault("chat", *options, "--max-tokens", 1, input=f"{question}\n/why\n")

    given, (window, _, highlight) = why.stdout + why.stderr, shown.stdout.strip().rpartition("\n\n")
    assert 0 < window.count("\n") < 8 and "Porto" in highlight
    assert f"Memories:\n{window}\n--- user ---" in given
    assert f"{highlight}\n\n{question}" in given
    assert shown.stderr.splitlines()[-1] in given


def test_a_missing_store_pages_nothing_and_is_not_created(tmp_path):
    assert pagefault_json("page", "marathon", "--db", tmp_path / "typo.db")["memories"] == []
    assert not (tmp_path / "typo.db").exists()


def test_embed_fills_in_the_vectors(store):
    assert "Embedded 2 memories." in pagefault("embed", *store).stderr
    assert "Name an embedder" in error_line(pagefault("embed", "--embedder", "none", *store))
