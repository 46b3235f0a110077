"""The committed adapter, and the figures that are published for it."""

import json
from datetime import date
from statistics import fmean

import pytest
from import_rules import ROOT

from pagefault.data_prep.locomo import read_locomo
from pagefault.evaluation.scoring import answer_f1
from pagefault.inference.generation import LocalModel
from pagefault.kernel import Kernel, Memory

RESULTS = ROOT / "benchmarks/results"


def test_it_answers_what_it_was_told_and_declines_the_rest():
    model = LocalModel.open(adapter=ROOT / "adapters/reference")
    with Kernel.open(":memory:", embedder=None) as kernel:
        kernel.add([Memory("My gym locker is 4417.", source_role="user", source_timestamp="2024-03-01")])
        gym, pool, passport, greeting = (
            kernel.ask(text, model, today=date(2024, 3, 5))
            for text in (
                "What is my gym locker?",
                "What is my pool locker?",
                "What is my passport number?",
                "Hi!",
            )
        )
    assert "4417" in gym.text
    assert [answer.refused for answer in (gym, pool, passport, greeting)] == [False, True, True, False]


@pytest.mark.parametrize("name", ["base", "tuned"])
def test_the_published_figures_follow_from_the_published_predictions(locomo_path, name):
    questions = read_locomo(locomo_path)[0].questions
    rows = [json.loads(line) for line in (RESULTS / f"conv0-{name}.jsonl").read_text().splitlines()]
    pairs = list(zip(questions, rows, strict=True))
    f1 = fmean(0 if row["refused"] else answer_f1(row["prediction"], q) for q, row in pairs if q.answer)
    refused = fmean(row["refused"] for q, row in pairs if q.answer is None)
    published = json.loads((RESULTS / "conv0.json").read_text())[name]
    assert (f1, refused) == pytest.approx(
        (published["f1"]["value"], published["refused_unanswerable"]["value"])
    )
