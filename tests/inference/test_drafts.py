import random

import mlx.core as mx
import pytest
from tiny import save_model

from pagefault.benchmarks import decoding
from pagefault.inference.decoder import Decoder
from pagefault.inference.drafts import look_up
from pagefault.inference.generation import LocalModel
from pagefault.inference.loading import load_network
from pagefault.kernel import PagefaultError

PROMPT = list(range(20, 50))


@pytest.fixture(
    scope="module",
    params=[{}, {"model_type": "gemma3_text", "sliding_window": 16, "sliding_window_pattern": 2}],
)
def network(request, tmp_path_factory):
    return load_network(
        save_model(tmp_path_factory.mktemp("drafts") / "model", dtype=mx.float32, **request.param), 4
    )


def plain(network, count):
    """With no cache."""
    tokens = list(PROMPT)
    for _ in range(count):
        tokens.append(int(network(mx.array([tokens]))[0, -1].argmax()))
    return tokens


def test_a_draft_is_what_followed_the_longest_match():
    assert look_up([1, 2, 3, 4, 5, 6, 7, 8, 9, 2, 3, 4, 0, 1, 2, 3, 4]) == [5, 6, 7, 8]
    assert look_up([1, 2, 3, 9, 2, 3]) == look_up([1]) == []


def test_no_draft_changes_the_text(network):
    wanted, draw = plain(network, 40), random.Random(0)
    for _ in range(6):
        decoder, tokens = Decoder(network), list(PROMPT)
        while len(tokens) < len(wanted):
            right = wanted[len(tokens) :][: draw.choice([0, 0, 1, 3, 7])]
            tokens += decoder.greedy(tokens, draft=[t if draw.random() < 0.8 else 5 for t in right])
            if draw.random() < 0.1:
                decoder.logits(PROMPT[:9])  # Another reply uses the same cache meanwhile.
        assert tokens[: len(wanted)] == wanted


def test_a_right_draft_is_taken_in_one_pass_up_to_the_end_of_the_context(tmp_path):
    network = load_network(save_model(tmp_path / "model", dtype=mx.float32, max_position_embeddings=34), 4)
    wanted, decoder = plain(network, 7), Decoder(network)
    assert PROMPT + decoder.greedy(PROMPT, draft=wanted[30:]) == wanted[:35]
    assert decoder.greedy(wanted[:34]) == wanted[34:35]
    with pytest.raises(PagefaultError, match="the model reads 34"):
        decoder.greedy(wanted[:35])


def test_replies_with_drafts_equal_mlx_lms(tmp_path, monkeypatch):
    model = LocalModel.open(save_model(tmp_path / "model", dtype=mx.float32, tied=True))  # It repeats itself.
    greedy, taken = model.decoder.greedy, []
    monkeypatch.setattr(model.decoder, "greedy", lambda *given: taken.append(greedy(*given)) or taken[-1])
    assert decoding.run(model, repeats=1)["same_text"]
    assert max(map(len, taken)) > 3
