from dataclasses import replace

import pytest

from pagefault.benchmarks.resident import run
from pagefault.inference.generation import LocalModel
from pagefault.kernel import PagefaultError, Reply


def chat_with(model, chat_tokens, people=1):
    model = replace(model, prompt_version=3, limits=replace(model.limits, chat_tokens=chat_tokens))
    return run(model, None, people, 4, lambda: model.decoder.computed, lambda: None)[0]


def test_a_resident_window_reads_fewer_tokens(tiny_model):
    rows = chat_with(replace(LocalModel.open(tiny_model), max_tokens=2), 2400).rows
    assert 0 < rows["resident"][1] < rows["a new window each turn"][1]
    assert round(rows["resident"][0]) == rows["resident"][1]


def test_news_is_not_scored_and_a_repeat_is_counted_within_its_chat(tiny_model, monkeypatch):
    monkeypatch.setattr(LocalModel, "reply", lambda self, messages: Reply(["Lovely."]))
    table = chat_with(LocalModel.open(tiny_model), 2400, people=2)
    assert table.title == "8 turns, of which 6 are questions"
    assert table.rows["resident"][2:] == [0, 6]


def test_a_window_that_never_stays_is_refused(tiny_model):
    with pytest.raises(PagefaultError, match="does not stay resident"):
        chat_with(LocalModel.open(tiny_model), 0)
