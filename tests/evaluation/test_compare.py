import json
import shutil
from contextlib import nullcontext
from dataclasses import replace
from datetime import date
from xml.etree import ElementTree

import pytest
from lockers import GYM, LIMITS, POOL
from standin import Failure, StandIn

from pagefault.data_prep.conversation import Conversation, Question
from pagefault.evaluation.calibration import Trace, best, trace
from pagefault.evaluation.compare import check_held_out, compare_models
from pagefault.evaluation.judge import open_judge
from pagefault.evaluation.models import CachedModel
from pagefault.evaluation.predictions import EvalSet, predict, sample
from pagefault.evaluation.replies import SavedReplies
from pagefault.evaluation.report import write_report
from pagefault.evaluation.scoring import states
from pagefault.inference.adapters import WEIGHTS, load_tensors, read_manifest, save_tensors
from pagefault.kernel import Memory, PagefaultError, Profile, Reply

CHAT = Conversation(
    "held-out",
    [Memory("My gym locker is 5821.", id="m1", source_role="user", source_timestamp="2023-05-04T10:00")],
    [Question(0, GYM, "5821", "single-hop", ("m1",)), Question(1, POOL, None, "adversarial")],
    date(2023, 6, 4),
)
QUESTIONS = EvalSet([CHAT], Profile(1, LIMITS, threshold=0.5), None)


def no_bar(title, total):
    return nullcontext(lambda: None)


def test_tuned_beats_base_and_predictions_hold_no_benchmark_text(tiny_model, tiny_adapter, tmp_path):
    comparison = compare_models(QUESTIONS, CachedModel(tiny_model, 4, tiny_adapter), no_bar, full=True)
    results = write_report(tmp_path, comparison)

    assert [results[name]["f1"]["value"] for name in ("base", "tuned", "gain")] == [0, 1, 1]
    assert [results[name]["refused_unanswerable"]["value"] for name in ("base", "tuned")] == [0, 1]
    assert results["controls"]["no memory"]["evidence_recall"]["value"] == 0
    assert [(p["f1"], p["refused_unanswerable"]) for p in results["curve"]] == [(0, 1), (1, 1), (1, 0)]
    curves = ElementTree.parse(tmp_path / "curve.svg").findall("{*}polyline")
    assert [curve.get("points").split() for curve in curves] == [["400.0,200.0", "400.0,0.0", "0.0,0.0"]]
    answered, refused = map(json.loads, (tmp_path / "tuned.jsonl").read_text().splitlines())
    assert answered.pop("fault_probability") < 0.5
    assert answered == {
        "conversation": "held-out",
        "index": 0,
        "prediction": "5821",
        "refused": False,
        "faults": 0,
        "loaded": ["m1"],
        "cause": None,
    }
    assert "NEEDED" not in refused["prediction"]


def test_the_baselines_get_plain_prompts_and_the_whole_chat_only_where_it_fits(monkeypatch):
    others = [Memory(f"I swam {n} lengths yesterday.", source_timestamp="2023-05-01") for n in range(9)]
    follow_up = Question(0, "And the pool?", None, "follow-up", follows=CHAT.questions[0])
    eval_set = replace(
        QUESTIONS, conversations=[replace(CHAT, memories=CHAT.memories + others, questions=[follow_up])]
    )
    with StandIn() as api:
        api.replies += ["5821", "17", "5821", "I do not know.", "5821", "I do not know."]
        model = CachedModel(api.model, 16)
        results = compare_models(eval_set, model, no_bar, baselines=True).results()
        assert [results[name]["right"]["value"] for name in ("base", "rag", "whole")] == [0, 1, 1]
        rag, _, whole, followed = (request.body["messages"] for request in api.requests[2:])
        assert "5821" in rag[0]["content"] and "swam" not in rag[0]["content"]
        assert whole[0]["content"].count("lengths yesterday.\n") == 9
        assert "CONTEXT_NEEDED" not in str(rag + whole)
        assert [message["content"] for message in followed[1:3]] == [GYM, "5821"]
        monkeypatch.setattr("pagefault.evaluation.models.LONGEST_PROMPT", 450)
        results = compare_models(eval_set, model, no_bar, baselines=True).results()
    assert "whole" not in results and "a prompt may have 450" in results["notes"][0]


def test_the_base_model_can_be_left_out(tiny_model, tiny_adapter, tmp_path):
    results = write_report(
        tmp_path, compare_models(QUESTIONS, CachedModel(tiny_model, 4, tiny_adapter), no_bar, base=False)
    )
    assert (results["tuned"]["f1"]["value"], results.keys() & {"base", "gain"}) == (1, set())


@pytest.mark.parametrize(
    ("reply", "right"),
    [("It is $45.", True), ("45", True), ("No.45", True), ("450", False), ("45.50", False), ("1,45", False)],
)
def test_a_value_counts_only_if_it_stands_whole(reply, right):
    assert states(reply, "45") == right


def test_replies_are_reused_until_something_that_affects_them_changes(tiny_model, tiny_adapter, tmp_path):
    adapter = shutil.copytree(tiny_adapter, tmp_path / "adapter")

    def computed(eval_set, threshold=0.5):
        model = CachedModel(tiny_model, 4, adapter).at(threshold)
        predict(eval_set, model)
        return model.computed

    assert computed(replace(QUESTIONS, conversations=sample([CHAT], 1))) == 1  # As if interrupted.
    with next((tmp_path / "home").rglob("replies/*")).open("a") as file:
        file.write('\n["torn by a ki')
    assert [computed(QUESTIONS), computed(QUESTIONS)] == [1, 0]
    assert computed(replace(QUESTIONS, conversations=[replace(CHAT, today=date(2023, 6, 5))])) == 2
    assert [computed(QUESTIONS, threshold) for threshold in (0.6, 0.0, 2.0, 0.0)] == [
        0,
        1,
        1,
        0,
    ]  # If it flips.
    save_tensors(adapter / WEIGHTS, {k: w * 1.01 for k, w in load_tensors(adapter / WEIGHTS)[0].items()})
    assert computed(QUESTIONS) == 2


@pytest.mark.parametrize("threshold", [1e-9, 0.5, 1 - 1e-9])
def test_one_calibration_pass_foretells_the_loop_at_any_threshold(tiny_model, tiny_adapter, threshold):
    more = [Memory(f"The swim was {word}.", source_role="user") for word in ("cold", "warm")]
    eval_set = EvalSet(
        [replace(CHAT, memories=CHAT.memories + more)], Profile(1, replace(LIMITS, memories=1)), None
    )
    tuned = CachedModel(tiny_model, 4, tiny_adapter)
    traces = trace(eval_set, tuned.at)
    assert max(len(t.rounds) for t in traces) == 2
    real = [None if o.answer.refused else o.answer.text for o in predict(eval_set, tuned.at(threshold))]
    assert [t.answer(threshold) for t in traces] == real


class Sums:
    """It calls the calculator, and then repeats the last line before the question."""

    def reply(self, messages):
        asked = messages[-1]["content"]
        if "155" in asked:
            return Reply(["155"], 0.1)
        return Reply(["CALC_NEEDED: 120 + 35"], 0.3) if asked.endswith("total?") else Reply(["120"], 0.2)


def test_a_follow_up_is_asked_in_its_chat_and_a_sum_goes_through_the_calculator():
    first = Question(0, "what did the bike cost?", "120", "single")
    chat = replace(CHAT, questions=[Question(1, "and the total?", "155", "sum", follows=first)])
    eval_set = EvalSet([chat], Profile(3, replace(LIMITS, chat_tokens=2000), threshold=0.5), None)

    def at(threshold):
        return SavedReplies("sums", Sums, threshold)

    (outcome,) = predict(eval_set, at(0.5))
    assert [(turn.question, turn.reply) for turn in outcome.answer.turns] == [
        (first.text, "120"),
        ("and the total?", "155"),
    ]
    (traced,) = trace(eval_set, at)
    assert [traced.answer(threshold) for threshold in (0.2, 0.4)] == [None, "155"]


def test_calibration_keeps_a_threshold_that_would_leak_in_chat_from_winning():
    answerable, trap = CHAT.questions
    benchmark = [Trace(answerable, [(0.1, "5821")])] * 3 + [Trace(trap, [(0.9, "5821")])]
    chat = [Trace(answerable, [(0.12, "It is 5821.")]), Trace(trap, [(0.2, "It is 5821.")])]
    assert best(benchmark).threshold == pytest.approx(0.5)
    point = best(benchmark, chat)
    assert (point.threshold, point.everyday_right, point.score) == (pytest.approx(0.16), 1, 1)


@pytest.mark.parametrize("name", ["c1", "c2"])
def test_an_adapter_is_not_scored_on_what_it_has_seen(tiny_adapter, name):
    with pytest.raises(PagefaultError, match=f"on {name}"):
        check_held_out([replace(CHAT, id=name)], read_manifest(tiny_adapter))


def test_the_report_shows_text_as_text(tmp_path):
    hostile = "<script>alert(1)</script> {{ 7 * 7 }}"
    chat = replace(
        CHAT, memories=[Memory(f"My gym locker: {hostile}")], questions=[Question(0, GYM, hostile, hostile)]
    )
    with StandIn() as api:
        api.replies.append(hostile)
        write_report(
            tmp_path,
            compare_models(replace(QUESTIONS, conversations=[chat]), CachedModel(api.model, 16), no_bar),
        )
    page = (tmp_path / "report.html").read_text()
    assert page.count("<script>") == 1
    assert "My gym locker: &lt;script&gt;alert(1)&lt;/script&gt; {{ 7 * 7 }}" in page
    assert "://" not in page.replace(api.model, "")


def test_a_failed_judgement_is_reported_not_scored_and_retried_next_time():
    questions = [Question(n, GYM, f"locker {n}", "single-hop") for n in range(3)]
    eval_set = replace(QUESTIONS, conversations=[replace(CHAT, questions=questions)])
    with StandIn() as answering, StandIn() as judging:

        def judged(*replies):
            judging.replies += replies
            judge = open_judge(f"{judging.url}/v1#judge", answering.model)
            results = compare_models(
                eval_set, CachedModel(answering.model, 16), no_bar, judge=judge
            ).results()
            right = results["base"]["judged_right"]
            return right["value"], right["count"], len(results["judge_failures"])

        assert judged("RIGHT", Failure(400, "too busy"), "**Wrong.**") == (0.5, 2, 1)
        assert judged("RIGHT") == (pytest.approx(2 / 3), 3, 0)
        assert len(judging.requests) == 4


def test_a_model_is_never_its_own_judge():
    with pytest.raises(PagefaultError, match="its own judge"):
        open_judge("http://127.0.0.1:1/v1#Llama-3", "meta/llama-3")
