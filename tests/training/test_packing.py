import random

import mlx.core as mx
import pytest
from lockers import tiny_settings
from mlx.utils import tree_flatten, tree_map
from tiny import save_model

from pagefault.training.examples import Branch, SharedWindow
from pagefault.training.packing import REPLY_TOKENS, pack
from pagefault.training.trainer import Trainer


def rows(rng, count, header, longest=40, branches=(1,)):
    def tokens(least):
        return [rng.randrange(10, 400) for _ in range(rng.randint(least, longest))]

    def window(size):
        replies = [Branch(tokens(1), tokens(2), unscored=[0] * rng.randrange(2)) for _ in range(size)]
        return SharedWindow(header + tokens(0), replies, last_turn=len(header))

    return [window(size) for size in rng.choices(branches, k=count)]


def examples(windows):
    return [(w.prefix + b.question, b.reply, b.unscored) for w in windows for b in w.branches]


@pytest.mark.parametrize("seed", range(20))
def test_packing_keeps_every_example_and_stays_within_the_memory_plan(seed):
    rng = random.Random(seed)
    windows = rows(rng, 30, [7] * rng.randrange(9), rng.choice([5, 40, 300]), branches=(1, 1, 1, 3))
    packed = list(pack(windows, max_tokens := rng.choice([100, 4000])))

    assert examples(packed) == examples(windows)
    assert sum(each.tokens for each in packed) <= sum(each.tokens for each in windows)
    for joined in (each for each in packed if each not in windows):
        assert joined.tokens <= max_tokens
        assert sum(len(branch.scored) for branch in joined.branches) <= REPLY_TOKENS


@pytest.mark.parametrize("header", [[], [5] * 12])
@pytest.mark.parametrize("marker", [None, 9])
def test_a_packed_pass_has_the_gradients_of_its_rows(tmp_path, header, marker):
    trainer = Trainer(tiny_settings(save_model(tmp_path / "model", dtype=mx.float32)), marker)
    network, objective = trainer.network, trainer.objective
    network.update(tree_map(lambda w: 0.05 * mx.random.normal(w.shape), network.trainable_parameters()))
    windows = rows(random.Random(0), 4, header, longest=15)

    (packed,) = objective.passes(windows)
    loss, gradients = objective.gradients(packed)
    losses, apart = zip(*map(objective.gradients, windows), strict=True)

    assert packed.prefix == header
    assert float(loss) == pytest.approx(float(sum(losses)), rel=1e-4)
    wanted = dict(tree_flatten(tree_map(lambda *each: sum(each), *apart)))
    for name, gradient in tree_flatten(gradients):
        assert float(mx.linalg.norm(gradient - wanted[name]) / mx.linalg.norm(wanted[name])) < 1e-3, name


def test_an_activated_lora_keeps_its_rows_apart(tiny_model):
    windows = rows(random.Random(0), 4, [5] * 12, longest=15)
    assert list(Trainer(tiny_settings(tiny_model, method="alora"), 9).objective.passes(windows)) == windows
