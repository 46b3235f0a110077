from dataclasses import replace

import psutil
import pytest
from lockers import GYM, POOL, prompt

from pagefault.inference.generation import LocalModel
from pagefault.inference.isolated import IsolatedModel
from pagefault.kernel import PagefaultError


def children():
    return [
        child for child in psutil.Process().children() if "inference.isolated" in " ".join(child.cmdline())
    ]


def texts(model):
    return ["".join(reply.pieces) for reply in model.replies([prompt(GYM), prompt(POOL)])]


def test_it_answers_alike_outlives_a_crash_and_leaves_no_process(tiny_model, tiny_adapter):
    wanted = texts(replace(LocalModel.open(adapter=tiny_adapter), threshold=0.5, max_tokens=8))
    model = replace(IsolatedModel.open(tiny_model, tiny_adapter, bits=4), threshold=0.5, max_tokens=8)
    assert texts(model) == wanted
    (child,) = children()
    child.kill()
    assert texts(model) == wanted
    with pytest.raises(PagefaultError, match="and the model reads"):
        model.reply(prompt("locker " * 20_000))
    del model
    assert not children()
