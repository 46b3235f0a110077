import errno
import json
import os
import re
import subprocess
import sys
from dataclasses import asdict, replace
from itertools import groupby

import pytest

from pagefault.data_prep import teacher
from pagefault.data_prep.conversation import Conversation, open_conversation
from pagefault.data_prep.locomo import read_locomo
from pagefault.data_prep.prepare import Recipe, prepare_examples
from pagefault.data_prep.recipe import split_conversations
from pagefault.data_prep.summary import shared_lengths
from pagefault.data_prep.talk import untidy
from pagefault.kernel import Limits, PagefaultError, Profile
from pagefault.kernel.prompt import DEFAULT_VERSION, build_prompt
from pagefault.kernel.protocol import MARKER
from pagefault.kernel.window import estimate_tokens

LIMITS = Limits(memories=12, tokens=400, reloads=1, reload_memories=4, reload_tokens=150)
PLAIN = Recipe()
QUICK = Recipe(people=1)
FAULTS = {"withheld", "trap", "empty", "reload_fault"}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(autouse=True)
def tidy(monkeypatch):
    """These tests find the answer by the question's wording."""
    monkeypatch.setattr(teacher, "untidy", lambda text, rng: text)


def run(conversations, out, recipe, limits=LIMITS, **options):
    prepare_examples(conversations, out, recipe, Profile(limits=limits), embedder=None, **options)
    return {path.name: path.read_bytes() for path in out.iterdir()}


def rows(files, name="train.jsonl"):
    return [json.loads(line) for line in files[name].splitlines()]


def parts(row):
    """What the model is shown before the question, the question, and the reply."""
    *before, last, reply = (message["content"] for message in row["messages"])
    *reloads, question = last.split("\n\n")
    return "\n".join([*before, *reloads]), question, reply


def read_answer(shown, question):
    """Answer an invented question by reading the prompt, which is all that a model can do."""
    who, do, thing = re.fullmatch(r"Where did (\w+) (\w+) a (\w+)\?", question).groups()
    did = {"buy": "bought", "repair": "repaired"}[do]
    found = re.search(rf"^{who}: .* I {did} a {thing} in (\w+)\.$", shown, re.MULTILINE)
    return found and found[1]


@pytest.mark.parametrize("tokens", [90, 400])
def test_every_label_is_what_reading_the_trimmed_window_gives(conversations, out, tokens):
    recipe = replace(PLAIN, passes=2, reload_share=0.5)
    files = run(conversations, out, recipe, replace(LIMITS, tokens=tokens))
    for row in rows(files) + rows(files, "valid.jsonl"):
        shown, question, reply = parts(row)
        assert read_answer(shown, question) == (None if reply.startswith(MARKER) else reply), row
        assert (row["kind"] in FAULTS) == reply.startswith(MARKER)
        assert estimate_tokens(row["messages"][0]["content"].partition("Memories:\n")[2]) <= tokens
    kinds = {row["kind"] for row in rows(files)} - {"empty"}
    assert kinds == {"answer", "withheld", "trap", "reload_answer", "reload_fault"}


def test_an_answer_cut_out_of_a_long_message_is_not_taught(samples, save, out):
    for sample in samples:
        for turn in sample["conversation"]["session_1"]:
            turn["text"] = f"{turn['text']} {'Then it rained on and on. ' * 60}".replace("Guess what", "Well")
    files = run(read_locomo(save(samples)), out, replace(PLAIN, passes=1))
    answers = [parts(row) for row in rows(files) + rows(files, "valid.jsonl") if row["kind"] == "answer"]
    assert answers and all(reply in shown for shown, _, reply in answers)


def test_a_withheld_answer_leaves_its_topic_around(conversations, out):
    examples = rows(run(conversations, out, replace(PLAIN, passes=3)))
    withheld = [parts(row) for row in examples if row["kind"] == "withheld"]
    assert len(withheld) > 10
    for shown, question, _ in withheld:
        do, thing = re.search(r"(\w+) a (\w+)\?", question).groups()
        did = {"buy": "bought", "repair": "repaired"}[do]
        assert thing in shown or did in shown or do in shown
        assert f"the {thing} you {did}" not in shown  # The reply to the missing message.


def test_rows_of_a_window_are_adjacent_and_differ_only_at_the_end(conversations, out):
    files = run(conversations, out, QUICK)
    windows = [list(group) for _, group in groupby(rows(files), key=lambda row: row["window"])]
    assert len(windows) == len({row["window"] for row in rows(files)})
    assert all(row["messages"][:-2] == window[0]["messages"][:-2] for window in windows for row in window)
    assert all("Today is" in row["messages"][-2]["content"] for row in rows(files))

    manifest = json.loads(files["manifest.json"])
    assert (manifest["prompt_version"], manifest["limits"]) == (DEFAULT_VERSION, asdict(LIMITS))
    assert (manifest["train_conversations"], manifest["valid_conversations"]) == (
        ["conv-1", "conv-2"],
        ["conv-3"],
    )
    summary = manifest["summary"]["train"]
    assert (summary["windows"], sum(summary["kinds"].values())) == (
        len(windows),
        len(rows(files)) + len(rows(files, "open.jsonl")),
    )
    assert {row["conversation"] for row in rows(files)} == {"conv-1", "conv-2", "a1-0"}


def test_a_window_with_all_its_rows_keeps_to_the_size_of_a_step(conversations, out):
    def sizes(recipe):
        windows = groupby(rows(run(conversations, out, recipe)), key=lambda row: row["window"])
        lengths = (shared_lengths(list(window), estimate_tokens) for _, window in windows)
        return [prefix + sum(branches) for prefix, branches in lengths]

    assert max(sizes(PLAIN)) > 650 >= max(sizes(replace(PLAIN, step_tokens=650)))


def test_validation_uses_the_window_that_chat_would_page(conversations, out):
    valid = conversations[3]
    examples = rows(run(conversations, out, replace(PLAIN, passes=1)), "valid.jsonl")
    assert len(examples) == len(valid.questions)
    with open_conversation(valid, embedder=None, count_tokens=estimate_tokens) as kernel:
        for row in examples:
            question = parts(row)[1]
            window = kernel.page(question, LIMITS.memories, LIMITS.tokens, today=valid.today)
            assert row["messages"][:-1] == build_prompt(window, question, today=valid.today, brief=True)


@pytest.mark.parametrize("share", [0, 0.25, 0.5])
def test_the_share_of_faults_follows_the_setting(conversations, out, share):
    examples = rows(run(conversations, out, replace(PLAIN, passes=4, fault_share=share, reload_share=0)))
    faults = sum(row["kind"] in FAULTS for row in examples)
    assert faults / len(examples) == pytest.approx(share, abs=0.05 if share else 0)


@pytest.mark.parametrize("held_out", [0, 3])
def test_the_held_out_conversation_changes_no_byte(conversations, out, held_out):
    recipe = replace(QUICK, held_out=held_out)
    clean = run(conversations, out, recipe)
    assert not any(conversations[held_out].memories[0].speaker.encode() in data for data in clean.values())
    for poison in (replace(conversations[1], id="poison"), Conversation(None, None, None), None):
        conversations[held_out] = poison
        assert run(conversations, out, recipe) == clean


def test_a_seed_gives_the_same_bytes_in_another_process(samples, save, out, tmp_path, monkeypatch):
    monkeypatch.setattr(teacher, "untidy", untidy)
    script = f"""
import sys
from pathlib import Path
from pagefault.data_prep.locomo import read_locomo
from pagefault.data_prep.prepare import Recipe, prepare_examples
from pagefault.kernel import Limits, Profile
prepare_examples(read_locomo(Path(sys.argv[1])), Path(sys.argv[2]), {QUICK}, Profile(limits={LIMITS}),
        embedder=None)
"""
    path, other = save(samples), tmp_path / "other"
    subprocess.run(
        [sys.executable, "-c", script, path, other], check=True, env={**os.environ, "PYTHONHASHSEED": "7"}
    )
    here = run(read_locomo(path), out, QUICK)
    assert here == {path.name: path.read_bytes() for path in other.iterdir()}
    assert run(read_locomo(path), out, replace(QUICK, seed=1))["train.jsonl"] != here["train.jsonl"]


def test_disputed_questions_and_their_traps_are_not_taught(conversations, out):
    questions = conversations[1].questions
    trap = next(question for question in questions if question.answer is None)
    twin = questions[trap.index - 1] = replace(questions[trap.index - 1], disputed=True)
    asked = {parts(row)[1] for row in rows(run(conversations, out, replace(PLAIN, passes=1)))}
    assert asked and not asked & {trap.text, twin.text}


def test_a_full_disk_leaves_the_old_examples(out, monkeypatch):
    old = run([], out, QUICK)

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(PagefaultError, match="No space left"):
        run([], out, replace(QUICK, seed=1))
    assert {path.name: path.read_bytes() for path in out.iterdir()} == old


@pytest.mark.parametrize(
    ("count", "settings", "cause"),
    [
        (4, {"fault_share": 1.0}, "fault_share is 1.0"),
        (4, {"seed": -1}, "seed is -1"),
        (4, {"passes": 0}, "passes is 0"),
        (4, {"reload_share": float("nan")}, "reload_share is nan"),
        (4, {"validation": (0, 1)}, "free of the held-out"),
        (4, {"validation": (-4,)}, "no conversation -4"),
        (4, {"held_out": 4}, "no conversation 4"),
        (1, {}, "No conversation is left"),
        (0, {}, "no training examples"),
    ],
)
def test_impossible_recipes_are_refused(conversations, out, count, settings, cause):
    with pytest.raises(PagefaultError, match=cause):
        run(conversations[:count], out, Recipe(**settings))


def test_locomo_validation_holds_enough_traps_whichever_is_held_out(locomo_path):
    conversations = read_locomo(locomo_path)
    for number, held_out in enumerate(conversations):
        train, valid = split_conversations(conversations, Recipe(held_out=number))
        assert sum(question.answer is None for one in valid for question in one.questions) >= 80
        assert sorted(one.id for one in (*train, *valid, held_out)) == sorted(one.id for one in conversations)
