from dataclasses import replace
from functools import partial
from random import Random

import pytest

from pagefault.benchmarks import eviction, paging_speed, recall
from pagefault.data_prep.locomo import read_locomo
from pagefault.data_prep.people import read_people
from pagefault.evaluation.trials import LOCOMO, PEOPLE, open_trials
from pagefault.kernel import Kernel, Reply, conversation
from pagefault.kernel.paging.ranker import KEYWORDS, shipped_rankers
from pagefault.kernel.window import estimate_tokens


@pytest.fixture(scope="module")
def chats():
    return read_people()[:9]


def test_a_fold_is_fitted_without_its_own_labels(chats):
    def weights_by_fold(first):
        with open_trials({PEOPLE: [first, *chats[1:3]]}, None, len) as trials:
            recall.cross_validate(trials, KEYWORDS)
            return {each.fold: each.kernel.pager.rankers[KEYWORDS].direct.tolist() for each in trials}

    wrong = [replace(each, evidence=(chats[0].memories[0].id,)) for each in chats[0].questions]
    right, misled = weights_by_fold(chats[0]), weights_by_fold(replace(chats[0], questions=wrong))
    assert (right[0] == misled[0], right[1] == misled[1]) == (True, False)


def test_recall_reports_baselines_reloads_and_every_signal(chats):
    main, reloads, ablation = recall.run(
        {LOCOMO: chats[:3], PEOPLE: chats[3:]}, None, estimate_tokens, ablate=True
    )
    assert list(main.rows) == ["BM25", "pager, keywords only", "questions"]
    column = main.columns.index("people in 6")
    assert main.rows["pager, keywords only"][column] >= main.rows["BM25"][column] > 30
    assert reloads.columns == ["misses", "reload on the topic", "next-ranked"]
    assert ablation.rows.keys() > set(shipped_rankers()[KEYWORDS].names)


@pytest.mark.parametrize("run", [recall.run, partial(recall.run, shipped=True)], ids=["unseen", "shipped"])
def test_the_weights_beat_bm25_on_locomo(locomo_path, run):
    """The shipped weights were fitted on these conversations. `recall.run` refits without each."""
    table, *_ = run({LOCOMO: read_locomo(locomo_path)[1:3]}, None, estimate_tokens)
    pager, bm25 = table.rows["pager, keywords only"][0], table.rows["BM25"][0]
    assert pager > bm25 + 10
    assert bm25 > 50  # Or a broken baseline would be easy to beat.


def test_evicted_facts_come_back_and_never_stale():
    (table,) = eviction.run(None, estimate_tokens, seeds=3)
    assert table.rows["facts paged back"] == table.rows["windows within the budget"] == [100, 30]
    stale, loaded = table.rows["old values loaded without the newer"]
    assert (stale, loaded >= 6) == (0, True)


def without_corrections(kernel, request):
    return (replace(hit, newer=()) for hit in conversation(kernel, request))


@pytest.mark.parametrize(
    ("options", "measure", "share"),
    [
        ({"drivers": [lambda kernel, request: iter(())]}, "facts paged back", 0),
        ({"drivers": [without_corrections]}, "old values loaded without the newer", 20),
    ],
)
def test_eviction_notices_a_pager_that_fails(monkeypatch, options, measure, share):
    monkeypatch.setattr(Kernel, "open", partial(Kernel.open, **options))
    (table,) = eviction.run(None, estimate_tokens, seeds=3)
    assert table.rows[measure][0] == pytest.approx(share, rel=0.5)


def test_eviction_notices_a_window_past_its_budget(monkeypatch):
    page = Kernel.page
    monkeypatch.setattr(Kernel, "page", lambda kernel, text, *_, **options: page(kernel, text, 99, **options))
    (table,) = eviction.run(None, estimate_tokens, seeds=1)
    assert table.rows["windows within the budget"] == [0, 10]


def test_eviction_scores_a_model_on_the_newest_value():
    _, facts = eviction.script(Random(0))

    class LivesInThePast:
        def reply(self, messages):
            fact = next(fact for fact in facts if messages[-1]["content"].endswith(fact.question))
            return Reply([f"It is {fact.old_value or fact.value}."])

    (table,) = eviction.run(None, estimate_tokens, seeds=1, model=LivesInThePast())
    assert table.rows["answers right"] == [80, 10]


def test_the_speed_benchmark_fills_every_column():
    paging, ingestion = paging_speed.run([60], paging_speed.RandomEmbedder())
    assert len(paging.rows["60"]) == len(paging.columns)
    assert len(ingestion.rows["random"]) == len(ingestion.columns)
