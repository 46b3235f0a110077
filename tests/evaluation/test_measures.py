from dataclasses import replace

import pytest

from pagefault.data_prep.conversation import Question
from pagefault.evaluation.calibration import Trace, best
from pagefault.evaluation.intervals import mean, share
from pagefault.evaluation.measures import gains, measure
from pagefault.evaluation.predictions import Prediction
from pagefault.evaluation.scoring import answer_f1
from pagefault.kernel import Answer, Fault, Memory, Window


def question(answer, category="single-hop", evidence=()):
    return Question(0, "?", answer, category, evidence)


def row(text, refused=False, faults=0, loaded=()):
    return Answer(text, refused, [Fault("topic")] * faults, Window([Memory("x", id) for id in loaded]), None)


def outcomes(questions, answers):
    return [Prediction("c", *pair, 0.0) for pair in zip(questions, answers, strict=True)]


@pytest.mark.parametrize(
    ("prediction", "gold", "category", "f1"),
    [
        ("The dogs, and a CAT!", "dog cats", "single-hop", 1.0),
        ("running running", "run", "single-hop", 2 / 3),
        ("", "the", "single-hop", 0.0),
        ("7 May 2023", "May 2023", "temporal", 0.8),
        ("chess, red wine", "wine, chess, golf", "multi-hop", (2 / 3 + 1 + 0) / 3),
        ("likely yes", "Likely yes; she said so", "open-domain", 1.0),
    ],
)
def test_official_f1(prediction, gold, category, f1):
    assert answer_f1(prediction, question(gold, category)) == pytest.approx(f1)


def test_measures():
    questions = [
        question("red", evidence=("a", "b")),
        question("my memory", "temporal", evidence=("c",)),
        question(None, "adversarial", evidence=("bait",)),
        question(None, "adversarial"),
        question("Hello!", "general"),
    ]
    rows = [
        row("red", faults=1, loaded="a"),
        row("Not in my memory", refused=True, faults=2, loaded="c"),
        row("", refused=True, faults=1),
        row("a guess"),
        row("Hi"),
    ]
    tuned = outcomes(questions, rows)
    assert {key: estimate.value for key, estimate in measure(tuned).items() if estimate} == {
        "f1": 0.5,
        "f1_single-hop": 1.0,
        "f1_temporal": 0.0,  # A refusal scores nothing, whatever words it shares.
        "right": 0.5,
        "right_single-hop": 1.0,
        "right_temporal": 0.0,
        "right_adversarial": 0.5,
        "answerable_right": 0.5,
        "refused_unanswerable": 0.5,
        "wrongly_refused": 0.5,
        "evidence_recall": 0.75,
        "faults_rescued": 0.5,
        "general_faults": 0.0,
    }
    assert [gain.value for gain in gains(outcomes(questions, [row("blue")] * 5), tuned).values()] == [0.5] * 4


@pytest.mark.parametrize(
    ("gold", "stored", "reply", "loaded", "cause"),
    [
        ("red", True, "It is red.", "a", None),
        (None, False, "I don't know.", "", None),
        ("red", False, "blue", "", "not stored"),
        ("red", True, "I don't know.", "b", "not loaded"),
        ("red", True, "blue", "a", "misread"),
        ("red", True, "I don't know.", "a", "wrongly declined"),
        (None, False, "blue", "", "guessed"),
    ],
)
def test_the_cause_of_a_miss(gold, stored, reply, loaded, cause):
    evidence = [Memory("It is red.", "a")] * stored
    answer = row(reply, loaded=loaded)
    shown = replace(answer, window=replace(answer.window, text="User: It is red."))
    asked = Prediction("c", question(gold, evidence=("a",) * stored), shown, 0.0, evidence)
    assert asked.cause == cause
    if cause == "misread":  # Unless the excerpt that was loaded lacks the answer.
        assert replace(asked, answer=answer).cause == "not loaded"


def test_auroc_compares_unanswerable_questions_with_those_whose_evidence_was_loaded():
    questions = [question(None)] * 2 + [question("red", evidence=("a",))] * 3
    rows = [(0.9, ""), (0.3, ""), (0.1, "a"), (0.5, "a"), (0.99, "b")]
    answers = [replace(row("red", loaded=loaded), fault_probability=p) for p, loaded in rows]
    assert measure(outcomes(questions, answers))["auroc"].value == 0.75


def test_intervals():
    nothing = share([False] * 45)
    assert (nothing.low, nothing.high) == pytest.approx((0, 0.0787), abs=1e-4)
    half = mean([0.0, 1.0] * 50)
    assert (half.low, half.high) == pytest.approx((0.4, 0.6), abs=0.011)
    assert share([]) is mean([]) is None


def test_calibration_separates_traps_and_counts_rescues():
    traces = [
        Trace(question("red"), [(0.1, "red")]),
        Trace(question("red"), [(0.9, "blue"), (0.2, "red")]),
        Trace(question(None), [(0.8, "guess"), (0.4, "guess")]),
    ]
    point = best(traces)
    assert (point.threshold, point.f1, point.refused_unanswerable) == pytest.approx((0.3, 1, 1))


def test_calibration_does_not_buy_refusals_with_real_questions():
    traces = [Trace(question("red"), [(0.6, "red wine")]), Trace(question(None), [(0.5, "guess")])]
    assert best(traces).wrongly_refused == 0


@pytest.mark.parametrize(("easy", "refused"), [(5, 0), (11, 1)])
def test_right_refusals_may_cost_a_tenth_of_the_real_questions(easy, refused):
    real = [Trace(question("red"), [(chance, "red")]) for chance in [0.1] * easy + [0.6]]
    assert best([*real, Trace(question(None), [(0.5, "guess")])]).refused_unanswerable == refused
