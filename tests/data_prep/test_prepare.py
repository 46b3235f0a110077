import errno
import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import asdict, replace
from itertools import groupby

import pytest
from scripted import Scripted

from pagefault.benchmarks import topics
from pagefault.data_prep.conversation import Conversation, open_conversation
from pagefault.data_prep.locomo import read_locomo
from pagefault.data_prep.prepare import Recipe, prepare_examples
from pagefault.data_prep.recipe import split_conversations
from pagefault.data_prep.synthetic import generate_sums
from pagefault.kernel import Limits, PagefaultError, Profile
from pagefault.kernel.prompt import LATEST_VERSION, build_prompt
from pagefault.kernel.protocol import MARKER
from pagefault.kernel.window import estimate_tokens
from pagefault.tools.calculator import CALCULATOR

LIMITS = Limits(memories=12, tokens=400, reloads=1, reload_memories=4, reload_tokens=150)
PLAIN = Recipe(synthetic_chats=0, validation_chats=0, mirror_share=0, rename_share=0)
QUICK = Recipe(passes=1, synthetic_chats=1, validation_chats=1)
FAULTS = {"withheld", "trap", "swapped", "near_miss", "unknown", "missing_link", "reload_fault"}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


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
    recipe = replace(PLAIN, passes=2, swap_share=0.5, mirror_share=0.3, rename_share=0.3, reload_share=0.5)
    files = run(conversations, out, recipe, replace(LIMITS, tokens=tokens))
    for row in rows(files) + rows(files, "valid.jsonl"):
        shown, question, reply = parts(row)
        assert read_answer(shown, question) == (None if reply.startswith(MARKER) else reply), row
        assert (row["kind"] in FAULTS) == reply.startswith(MARKER)
        assert estimate_tokens(row["messages"][0]["content"].partition("Memories:\n")[2]) <= tokens
    kinds = {row["kind"] for row in rows(files)}
    assert kinds == {"answer", "withheld", "trap", "swapped", "reload_answer", "reload_fault"}


def test_an_answer_cut_out_of_a_long_message_is_not_taught(samples, save, out):
    for sample in samples:
        for turn in sample["conversation"]["session_1"]:
            turn["text"] = f"{turn['text']} {'Then it rained on and on. ' * 60}".replace("Guess what", "Well")
    files = run(read_locomo(save(samples)), out, replace(PLAIN, passes=1))
    answers = [parts(row) for row in rows(files) + rows(files, "valid.jsonl") if row["kind"] == "answer"]
    assert answers and all(reply in shown for shown, _, reply in answers)


def test_a_withheld_answer_leaves_its_topic_around_and_is_answered_elsewhere(conversations, out):
    examples = rows(run(conversations, out, PLAIN))
    answered = {parts(row)[1] for row in examples if row["kind"] == "answer"}
    withheld = [parts(row) for row in examples if row["kind"] == "withheld"]
    assert len(withheld) > 10
    for shown, question, _ in withheld:
        assert question in answered
        do, thing = re.search(r"(\w+) a (\w+)\?", question).groups()
        did = {"buy": "bought", "repair": "repaired"}[do]
        assert thing in shown or did in shown or do in shown
        assert f"the {thing} you {did}" not in shown  # The reply to the missing message.


def test_a_trap_shares_its_window_with_its_twin(conversations, out):
    windows = defaultdict(list)
    for row in rows(run(conversations, out, replace(PLAIN, passes=1))):
        windows[row["window"], parts(row)[1].split(maxsplit=3)[3]].append(row["kind"])
    with_traps = [kinds for kinds in windows.values() if "trap" in kinds]
    assert with_traps and all("answer" in kinds for kinds in with_traps)


def test_rows_of_a_window_are_adjacent_and_differ_only_at_the_end(conversations, out):
    files = run(conversations, out, replace(QUICK, synthetic_chats=6))
    windows = [list(group) for _, group in groupby(rows(files), key=lambda row: row["window"])]
    assert len(windows) == len({row["window"] for row in rows(files)})
    assert all(row["messages"][:-2] == window[0]["messages"][:-2] for window in windows for row in window)
    assert all("Today is" in row["messages"][-2]["content"] for row in rows(files))

    manifest = json.loads(files["manifest.json"])
    assert (manifest["prompt_version"], manifest["limits"]) == (LATEST_VERSION, asdict(LIMITS))
    assert (manifest["train_conversations"], manifest["valid_conversations"]) == (
        ["conv-1", "conv-2"],
        ["conv-3"],
    )
    summary = manifest["summary"]["train"]
    assert (summary["windows"], sum(summary["kinds"].values())) == (len(windows), len(rows(files)))
    assert {row["conversation"] for row in rows(files)} == {"conv-1", "conv-2", "synthetic"}


def test_validation_uses_the_window_that_chat_would_page(conversations, out):
    valid = conversations[3]
    examples = rows(run(conversations, out, replace(PLAIN, passes=1)), "valid.jsonl")
    assert len(examples) == len(valid.questions)
    with open_conversation(valid, embedder=None, count_tokens=estimate_tokens) as kernel:
        for row in examples:
            question = parts(row)[1]
            window = kernel.page(question, LIMITS.memories, LIMITS.tokens, today=valid.today)
            assert row["messages"][:-1] == build_prompt(window, question, today=valid.today, brief=True)


@pytest.mark.parametrize("share", [0, 0.15, 0.4])
def test_the_share_of_faults_follows_the_setting(conversations, out, share):
    examples = rows(run(conversations, out, replace(PLAIN, passes=2, fault_share=share)))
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


def test_a_seed_gives_the_same_bytes_in_another_process(samples, save, out, tmp_path):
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


def test_generated_data_alone_covers_the_situations_of_chat(out):
    progress = []
    recipe = Recipe(synthetic_chats=25, validation_chats=1)
    files = run([], out, recipe, replace(LIMITS, tokens=700), on_progress=lambda *step: progress.append(step))
    examples = rows(files)
    assert {row["kind"] for row in examples} >= {
        "answer",
        "withheld",
        "near_miss",
        "missing_link",
        "chat",
        "general",
    }
    for row in examples:
        assert (row["kind"] in FAULTS) == parts(row)[2].startswith(MARKER)
    empty = {row["kind"] for row in examples if parts(row)[0].count("(none)") and len(row["messages"]) == 3}
    assert {"withheld", "general", "chat"} <= empty and "answer" not in empty
    follow_ups = [row for row in examples if re.match("And |What about |How about ", parts(row)[1])]
    assert follow_ups and all(len(row["messages"]) > 3 for row in follow_ups)
    assert any(f"User: {parts(row)[1]}" in parts(row)[0] for row in examples if row["kind"] == "near_miss")
    assert not {row["window"] for row in examples} & {row["window"] for row in rows(files, "valid.jsonl")}
    assert progress == sorted(progress) and progress[-1][0] == progress[-1][1]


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
        (4, {"swap_share": float("nan")}, "swap_share is nan"),
        (4, {"validation": (0, 1)}, "free of the held-out"),
        (4, {"validation": (-4,)}, "no conversation -4"),
        (4, {"held_out": 4}, "no conversation 4"),
        (1, {}, "No conversation is left"),
        (0, {"synthetic_chats": 0}, "no training examples"),
    ],
)
def test_impossible_recipes_are_refused(conversations, out, count, settings, cause):
    with pytest.raises(PagefaultError, match=cause):
        run(conversations[:count], out, Recipe(**settings))


def test_a_topic_brings_withheld_evidence_back(conversations):
    rows = topics.run(conversations[1:2], LIMITS, None, estimate_tokens).rows
    assert (rows["withheld on purpose"][:2], rows["missed by the pager"][0]) == ([24, 24], 0)


def test_locomo_validation_holds_enough_traps_whichever_is_held_out(locomo_path):
    conversations = read_locomo(locomo_path)
    for number, held_out in enumerate(conversations):
        train, valid = split_conversations(conversations, Recipe(held_out=number))
        assert sum(question.answer is None for one in valid for question in one.questions) >= 80
        assert sorted(one.id for one in (*train, *valid, held_out)) == sorted(one.id for one in conversations)


def test_speaker_traps_can_be_left_to_the_kernel(conversations, out):
    files = run(conversations, out, replace(PLAIN, passes=1, speaker_traps=False))
    assert "trap" not in {row["kind"] for row in rows(files)}
    assert "trap" in {row["kind"] for row in rows(files, "valid.jsonl")}


def test_a_drill_is_answered_only_if_its_trimmed_window_holds_the_value(out):
    files = run([], out, replace(PLAIN, drills=30), replace(LIMITS, memories=3))
    kinds = defaultdict(int)
    for row in rows(files):
        shown, _, reply = parts(row)
        kinds[row["kind"]] += 1
        if row["kind"] == "answer":
            assert set(re.findall(r"\d+", reply)) <= set(re.findall(r"\d+", shown)), row
    assert 0.8 < kinds["near_miss"] / kinds["answer"] < 2


def test_sums_are_taught_with_the_prompts_that_the_loop_gives(out):
    with pytest.raises(PagefaultError, match="needs the calculator"):
        run([], out, replace(PLAIN, sums=4))
    taught = rows(run([], out, replace(PLAIN, sums=4), calculator=CALCULATOR))
    for row in taught:
        offered = CALCULATOR.usage in row["messages"][0]["content"]
        assert offered == (row["window"] != "sums-0-0") and (offered or "calc" not in row["kind"])
    call, answer = (row["messages"] for row in [r for r in taught if r["window"] == "sums-0-1"][:2])
    chat, model = generate_sums(2, seed=0)[1], Scripted(call[-1]["content"], "Done.")
    with open_conversation(chat, embedder=None, count_tokens=estimate_tokens) as kernel:
        kernel.ask(chat.questions[0].text, model, handlers=[CALCULATOR], today=chat.today)
    assert [prompt[-1] for prompt in model.prompts] == [call[-2], answer[-2]]
