import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import mlx.core as mx
import pytest
from lockers import GYM, POOL, prompt

from pagefault.inference.generation import LocalModel
from pagefault.inference.sampling import Sampling, until_stop
from pagefault.kernel import PagefaultError


@pytest.fixture(scope="module")
def model(tiny_model):
    return replace(LocalModel.open(tiny_model), max_tokens=12)


def say(model, question=GYM, **options):
    return "".join(replace(model, sampling=Sampling(**options)).reply(prompt(question)).pieces)


def test_a_seed_repeats_a_sampled_reply(model):
    replies = [say(model, temperature=1.5, seed=seed) for seed in (1, 1, -(2**70), None, None)]
    assert replies[0] == replies[1]
    assert len({*replies, say(model)}) == 5


def test_sampling_works_on_a_worker_thread(model, tiny_model):
    def work():
        own = replace(LocalModel.open(tiny_model), max_tokens=12)
        try:
            return [say(own, temperature=1.5, seed=seed) for seed in (1, 2)]
        finally:
            mx.clear_streams()

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(work).result() == [say(model, temperature=1.5, seed=seed) for seed in (1, 2)]


@pytest.mark.parametrize("options", [{"top_p": 0}, {"top_p": 1e-6}, {"temperature": 1e-40}])
def test_the_narrowest_sampling_is_greedy(model, options):
    assert say(model, **{"temperature": 2} | options) == say(model)


@pytest.mark.parametrize("threshold", [None, 0.5])
def test_sampling_changes_neither_the_decision_nor_the_topic(tiny_adapter, threshold):
    model = replace(LocalModel.open(adapter=tiny_adapter), threshold=threshold, max_tokens=24)
    fault = say(model, POOL)
    assert fault.startswith("CONTEXT_NEEDED: ")
    for seed in range(4):
        assert say(model, POOL, temperature=5, seed=seed, stop=("_", " ")) == fault
        assert not say(model, GYM, temperature=5, seed=seed).startswith("CONTEXT")


def test_a_reply_says_whether_the_limit_cut_it(model, tiny_adapter):
    def read(model):
        reply = model.reply(prompt(GYM))
        return "".join(reply.pieces), reply.finish().reason == "length"

    text, cut = read(model)
    assert cut
    stop = text[len(text) // 2 :][:2]
    assert read(replace(model, sampling=Sampling(stop=(stop,)))) == (text.partition(stop)[0], False)
    assert not read(LocalModel.open(adapter=tiny_adapter))[1]


def test_a_stream_stops_where_its_whole_text_would():
    draw = random.Random(0)
    for _ in range(2000):
        pieces = ["".join(draw.choices("abC", k=draw.randrange(4))) for _ in range(6)]
        stops = ["".join(draw.choices("abC", k=draw.randint(1, 4))) for _ in range(2)]
        text = "".join(pieces)
        end = min((text.index(stop) for stop in stops if stop in text), default=None)
        assert "".join(until_stop(pieces, stops)) == text[:end]


@pytest.mark.parametrize(
    "options",
    [{"temperature": -1}, {"temperature": float("nan")}, {"top_p": 2}, {"stop": ("",)}, {"stop": "end"}],
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(PagefaultError, match=next(iter(options))):
        Sampling(**options)
