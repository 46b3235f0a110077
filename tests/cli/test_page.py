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
    assert "[8 May 2023]\nNote: I ran a [bold]marathon\ufffd[2J yesterday (7 May 2023)." in shown
    assert "diet: pinned" in shown
    assert "run: score" in shown


def test_page_as_json(store):
    report = pagefault_json("page", "marathon", "--explain", "--embedder", "none", *store)
    assert [memory["id"] for memory in report["memories"]] == ["run", "diet"]
    assert [each["reason"] for each in report["explanation"]] == ["pinned", "ranked"]
    assert "keywords" in report["explanation"][1]["signals"]


def test_a_missing_store_pages_nothing_and_is_not_created(tmp_path):
    assert pagefault_json("page", "marathon", "--db", tmp_path / "typo.db")["memories"] == []
    assert not (tmp_path / "typo.db").exists()


def test_embed_fills_in_the_vectors(store):
    assert "Embedded 2 memories." in pagefault("embed", *store).stderr
    assert "Name an embedder" in error_line(pagefault("embed", "--embedder", "none", *store))
