from dataclasses import replace

import pytest

from pagefault.benchmarks.resident import run
from pagefault.inference.generation import LocalModel
from pagefault.kernel import PagefaultError


def chat_with(model, chat_tokens):
    model = replace(model, prompt_version=3, limits=replace(model.limits, chat_tokens=chat_tokens))
    return run(model, None, 4, lambda: model.decoder.computed, lambda: None)[0].rows


def test_a_resident_window_reads_fewer_tokens(tiny_model):
    rows = chat_with(replace(LocalModel.open(tiny_model), max_tokens=2), 2400)
    assert 0 < rows["resident"][1] < rows["a new window each turn"][1]
    assert round(rows["resident"][0]) == rows["resident"][1]


def test_a_window_that_never_stays_is_refused(tiny_model):
    with pytest.raises(PagefaultError, match="does not stay resident"):
        chat_with(LocalModel.open(tiny_model), 0)
