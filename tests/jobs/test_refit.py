import json
from dataclasses import replace

import numpy as np
import pytest

from pagefault.data_prep.conversation import Conversation, Question
from pagefault.data_prep.people import changing_lives, read_people
from pagefault.evaluation.trials import (
    LIVES,
    LOCOMO,
    MESSY,
    MOLWENI,
    PEOPLE,
    SQUAD,
    divide,
    in_bursts,
    open_trials,
    sources,
)
from pagefault.inference.embedder import UNTUNED, SentenceEncoder
from pagefault.jobs.evaluate import Evaluation
from pagefault.jobs.fit_network import Descent, fit_network
from pagefault.jobs.refit import fit_linker, link_examples, refit, unfitted_linker
from pagefault.jobs.tune_embedder import tune_embedder
from pagefault.kernel import Memory
from pagefault.kernel.paging.ranker import EMBEDDINGS, KEYWORDS, shipped_rankers, shipped_weights


def test_a_network_learns_what_no_weighted_sum_can_and_reads_signals_as_they_come():
    values = np.random.default_rng(0).normal(size=(1200, 2)).astype(np.float32) * 3 + 10
    products = (values - 10).prod(axis=1, keepdims=True) / 9

    def loss(scores, truths):
        return ((scores - truths) ** 2).sum()

    network = fit_network(["a", "b"], values, [products], loss, 1, Descent(members=2, epochs=30, decay=0))
    assert np.abs(network(values) - products).mean() < 0.15


def test_a_linker_finds_changes_in_lives_that_it_has_not_seen():
    lives, rankers = changing_lives()[:30], shipped_rankers()
    start = unfitted_linker(lives, None)
    with open_trials({LIVES: lives}, None, len) as trials:
        seen, unseen = (
            list(link_examples([each for each in trials if bool(each.fold) == fitted], rankers, start))
            for fitted in (True, False)
        )
    judged = fit_linker(seen, start, Descent(members=1, batch=128)).judge([link for link, _, _ in unseen])
    chances, changes = np.array([link.replaces for link in judged]), np.array([each[1][1] for each in unseen])
    assert chances[changes].mean() > 0.4 > 5 * chances[~changes].mean()


def test_a_refit_keeps_other_embedders_weights_and_never_reads_molweni(tmp_path):
    conversations = {PEOPLE: read_people()[:2], LIVES: changing_lives()[:2]}
    refit(conversations, None, plain := tmp_path / "plain.json")
    refit(conversations | {MOLWENI: read_people()[2:4]}, None, other := tmp_path / "other.json")
    fitted, shipped = json.loads(plain.read_text()), shipped_weights()
    changed = [name for part in fitted for name in fitted[part] if fitted[part][name] != shipped[part][name]]
    assert changed == [KEYWORDS, KEYWORDS]
    assert all(fitted[part].keys() == shipped[part].keys() for part in shipped)
    assert plain.read_text() == other.read_text()


def test_the_lora_and_its_networks_are_written_together_or_not_at_all(tmp_path):
    people = [replace(each, memories=each.memories[:12], changes=(), leans=()) for each in read_people()[:2]]
    people = [
        replace(p, questions=[q for q in p.questions if all(int(id) <= 12 for id in q.evidence)])
        for p in people
    ]
    conversations = {LOCOMO: [], MESSY: [], SQUAD: [], PEOPLE: people, LIVES: changing_lives()[:1]}

    def stop_at_the_last_step(step):
        if UNTUNED in step:
            raise KeyboardInterrupt

    (folder := tmp_path / "out").mkdir()
    with pytest.raises(KeyboardInterrupt):
        refit(conversations, "default", folder / "networks.json", stop_at_the_last_step)
    assert not list(folder.iterdir())
    refit(conversations, "default", folder / "networks.json")
    fitted, tuned = (
        json.loads((folder / "networks.json").read_text()),
        SentenceEncoder(UNTUNED, folder / "embedder.safetensors"),
    )
    assert list(fitted["rankers"]) == [KEYWORDS, EMBEDDINGS, tuned.name]
    assert list(fitted["linkers"]) == [KEYWORDS, tuned.name]


def test_what_is_held_out_is_not_among_the_sources():
    first, *others = (replace(each, id=f"conv {n}") for n, each in enumerate(read_people()[:3]))
    found = sources([first, *others], [])
    apart = {first.id, *(each.id for split in ("validation", "held_out") for each in read_people(split))}
    assert found[LOCOMO] == others
    assert apart.isdisjoint(each.id for group in found.values() for each in group)


def test_a_chat_that_tuned_the_embedder_neither_fits_its_networks_nor_is_scored_with_it():
    locomo = [replace(each, id=f"conv {n}") for n, each in enumerate(read_people()[:7])]
    tuning, rest = (
        {each.id for group in part.values() for each in group} for part in divide(sources(locomo, locomo))
    )
    assert tuning.isdisjoint(rest)
    assert ("conv 4" in tuning, "conv 5" in rest) == (True, True)
    for chat in locomo:
        scored_with = Evaluation(None, None).embedder_for([chat], locomo)
        assert scored_with == ("untuned" if chat.id in tuning else "default")


def test_a_tuned_embedder_finds_what_the_untuned_one_missed(tmp_path):
    said = ["got the green one in the end", "my car is in for a service", "soup again", "lol"]
    asked = Question(0, "what colour is my sofa", "car", "plain", ("1",))
    chat = Conversation(
        "chat", [Memory(text, str(n)) for n, text in enumerate(said)], [asked], leans=(("1", "3"),)
    )
    tune_embedder({MESSY: [chat]}, lora := tmp_path / "lora.safetensors")

    def nearest(encoder):
        return (encoder.embed(said) @ encoder.embed([asked.text], query=True)[0]).argmax()

    untuned, tuned = SentenceEncoder(UNTUNED), SentenceEncoder(UNTUNED, lora)
    assert nearest(untuned) != nearest(tuned) == 1  # Only its label can have taught it that.
    assert tuned.name != untuned.name


def test_in_bursts_the_sentences_with_the_answer_are_the_evidence():
    person = read_people()[0]
    question = replace(person.questions[0], text="What did I adopt?", answer="A greyhound", evidence=("m",))
    said = Memory("Hello! I adopted someone. She is a greyhound. How are you?", "m")
    chat = in_bursts(replace(person, memories=[said], questions=[question]))
    assert (len(chat.memories), chat.questions[0].evidence) == (4, ("m/1", "m/2"))
