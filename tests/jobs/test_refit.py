import json
from dataclasses import replace

import numpy as np
import pytest

from pagefault.data_prep.people import changing_lives, read_people
from pagefault.evaluation.trials import CROWDED, LIVES, LOCOMO, MOLWENI, PEOPLE, open_trials
from pagefault.jobs.fit_linker import choices_in, fit_linker, unfitted
from pagefault.jobs.fit_network import Batch, Shape, fit_network, fit_network_folds, gradients
from pagefault.jobs.fitting import Lists
from pagefault.jobs.refit import refit
from pagefault.kernel.paging.ranker import KEYWORDS, NETWORKS


def test_the_gradients_are_those_of_the_plain_loss():
    rng = np.random.default_rng(0)
    batch = Batch(rng.normal(size=(12, 3)), rng.normal(size=12), rng.random(12), np.array([5, 7]))
    parameters = [rng.normal(size=shape) for shape in (3, (3, 4), 4, 4)]

    def loss():
        weights, hidden, bias, output = parameters
        scores = batch.values @ weights + np.maximum(batch.values @ hidden + bias, 0) @ output + batch.offsets
        lists = zip(np.split(scores, [5]), np.split(batch.targets, [5]), strict=True)
        return -sum(targets @ (own - np.logaddexp.reduce(own)) for own, targets in lists)

    for parameter, gradient in zip(parameters, gradients(parameters, batch), strict=True):
        for place in np.ndindex(parameter.shape):
            before = loss()
            parameter[place] += 1e-6
            assert (loss() - before) / 1e-6 == pytest.approx(gradient[place], abs=1e-3)
            parameter[place] -= 1e-6


def test_a_network_learns_what_no_weighted_sum_can():
    """The first signal says which way the second counts."""
    values = np.random.default_rng(0).normal(size=(600, 4, 2)).astype(np.float32) * 3 + 10
    winners = ((values[..., 0] - 10) * (values[..., 1] - 10)).argmax(axis=1)
    targets = np.eye(4, dtype=np.float32)[winners]
    lists = Lists(["a", "b"], values.reshape(-1, 2), targets.ravel(), np.full(600, 4))
    scores = fit_network(lists, Shape(members=2, epochs=40)).score(["a", "b"], lists.values.T)
    assert np.mean(scores.reshape(-1, 4).argmax(axis=1) == winners) > 0.8


def test_a_fold_is_fitted_without_its_own_labels():
    first, *others = read_people()[:3]

    def ranker_of_first_fold(person):
        with open_trials({PEOPLE: [person, *others]}, None, len) as trials:
            return fit_network_folds(trials, 3)

    wrong = [replace(each, evidence=(first.memories[0].id,)) for each in first.questions]
    right, misled = ranker_of_first_fold(first), ranker_of_first_fold(replace(first, questions=wrong))
    assert (right[0] == misled[0], right[1] == misled[1]) == (True, False)


def test_a_linker_finds_changes_in_lives_that_it_has_not_seen():
    lives = changing_lives()[:45]
    start = unfitted(lives, None)
    with open_trials({LIVES: lives}, None, len) as trials:
        made = list(choices_in(trials, start))
    linker = fit_linker([each for each in made if each.fold > 1], start)
    unseen = [(each.right, linker.chances(each.pairs)) for each in made if each.fold <= 1]
    linked = np.mean([chances[right - 1] for right, chances in unseen if right])
    mistaken = np.mean([max(chances) for right, chances in unseen if not right])
    assert linked > 0.5 > 2 * mistaken


def test_a_refit_keeps_other_embedders_weights_and_never_reads_molweni(tmp_path):
    conversations = {PEOPLE: read_people()[:2], LIVES: changing_lives()[:2], CROWDED: [], LOCOMO: []}
    refit(conversations, None, plain := tmp_path / "plain.json")
    refit(conversations | {MOLWENI: read_people()[2:4]}, None, other := tmp_path / "other.json")
    fitted, shipped = json.loads(plain.read_text()), json.loads(NETWORKS.read_text())
    changed = {name for part in fitted for name in fitted[part] if fitted[part][name] != shipped[part][name]}
    assert changed == {KEYWORDS}
    assert all(fitted[part].keys() == shipped[part].keys() for part in shipped)
    assert plain.read_text() == other.read_text()
