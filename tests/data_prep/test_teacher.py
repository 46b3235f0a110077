"""The rows that made-up people's chats become."""

import json
import re
from collections import Counter
from itertools import groupby
from random import Random

import pytest
from scripted import Scripted
from typer.testing import CliRunner

from pagefault.cli.app import app
from pagefault.data_prep.conversation import Question, open_conversation
from pagefault.data_prep.people import read_people
from pagefault.data_prep.people.scene_files import read_scenes
from pagefault.data_prep.prepare import Recipe, prepare_examples
from pagefault.data_prep.talk import untidy
from pagefault.evaluation.scoring import grade
from pagefault.kernel import Limits, Profile
from pagefault.kernel.calculator import CALCULATOR
from pagefault.kernel.protocol import MARKER

PROFILE = Profile(3, Limits(10, 900, 1, 3, 250, highlight=True, chat_tokens=3600))
RECIPE = Recipe(messy=6, people=2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out, steps = tmp_path_factory.mktemp("people"), []
    options = {"calculator": CALCULATOR, "on_progress": lambda *step: steps.append(step)}
    prepare_examples([], out, RECIPE, PROFILE, embedder=None, **options)
    assert steps == sorted(steps)
    assert steps[1][0] < steps[-1][0] / 10 and steps[-1][0] == steps[-1][1]
    return out


def read(folder, name="train"):
    return [json.loads(line) for line in (folder / f"{name}.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def people():
    return {person.id: person for person in (*read_people(), *read_scenes(RECIPE.people))}


@pytest.fixture(scope="module")
def asked(folder, people):
    """Each row with the question that it was made from, and whether its prompt shows all the evidence."""
    found = []
    for row in read(folder):
        shown, _, text = "\n\n".join(each["content"] for each in row["messages"][:-1]).rpartition("\n\n")
        person = people[row["conversation"]]
        for question in (each for each in person.questions if each.text == text):
            said = " ".join(memory.content for memory in person.memories if memory.id in question.evidence)
            found.append((row, question, set(re.findall(r"\w+", said)) <= set(re.findall(r"\w+", shown))))
    return found


def test_an_answer_is_taught_only_with_its_evidence_and_a_fault_only_without(asked):
    for row, question, whole in asked:
        if not row["messages"][-1]["content"].startswith(MARKER):
            assert question.answer is not None and whole, row
        elif question.answer is not None:
            assert not whole, row
    assert {row["kind"] for row, _, _ in asked} >= {
        *("answer", "changed", "leaning", "list", "follow_up", "yes", "no", "never_told", "near_miss"),
        *("withheld", "missing_link", "reload_answer", "last_call", "calc_call", "calc_answer"),
    }


def test_yes_no_and_never_told_come_in_equal_parts(folder):
    kinds = Counter(row["kind"] for row in read(folder))
    counts = [kinds[kind] for kind in ("yes", "no", "never_told")]
    assert min(counts) > 0.7 * max(counts)


def test_a_follow_up_comes_straight_after_its_question(asked):
    follow_ups = [(row, question) for row, question, _ in asked if question.follows]
    assert len(follow_ups) > 10
    for row, question in follow_ups:
        before, reply = (message["content"] for message in row["messages"][-4:-2])
        assert before.endswith(question.follows.text) and reply == question.follows.reply


def test_the_rows_of_a_window_differ_only_in_their_last_turn(folder):
    prefixes = {row["window"]: row["messages"][:-2] for row in read(folder)}
    assert all(row["messages"][:-2] == prefixes[row["window"]] for row in read(folder))
    assert len(prefixes) == len(list(groupby(read(folder), lambda row: row["window"])))
    assert len({prefix[0]["content"].count("\nUser") for prefix in prefixes.values()}) > 4  # Sizes.
    assert all(row["messages"][:-1] == prefixes[row["window"]] for row in read(folder, "open"))


def test_what_needs_no_memory_has_no_written_reply(folder):
    assert {(row["kind"], row["messages"][-1]["role"]) for row in read(folder, "open")} == {
        ("general", "user")
    }
    assert "general" not in {row["kind"] for row in read(folder)}


def test_a_replaceable_row_carries_what_grades_a_reply(folder, people):
    rows = [row for row in read(folder) if "question" in row and people[row["conversation"]].messy]
    assert len(rows) > 50
    for row in rows:
        question = Question.from_dict(row["question"])
        assert grade(row["messages"][-1]["content"], question) == "right"
        assert grade("Paris, on 29 February.", question) == "wrong"
        assert row["evidence"][-1]["content"].endswith(question.text)
    fixed = [row for row in read(folder) if "question" not in row]
    assert all(re.search(r"_NEEDED: \w|in a few words", str(row["messages"][-2:])) for row in fixed)


def test_validation_is_of_other_people_and_a_sum_has_the_prompts_of_the_loop(folder):
    valid = read(folder, "valid")
    assert {row["conversation"] for row in valid}.isdisjoint(row["conversation"] for row in read(folder))
    call = next(row for row in valid if row["kind"] == "calc_call")
    answer = valid[valid.index(call) + 1]
    person = next(each for each in read_people("validation") if each.id == call["conversation"])
    model = Scripted(call["messages"][-1]["content"], "Done.")
    with open_conversation(person, embedder=None, profile=PROFILE) as kernel:
        kernel.ask(
            answer["question"]["text"], model, profile=PROFILE, handlers=[CALCULATOR], today=person.today
        )
    assert model.prompts == [call["messages"][:-1], answer["messages"][:-1]]


def test_untidy_typing_keeps_every_number():
    typed = {untidy("What's the balance on account 4,417.50?", Random(seed)) for seed in range(30)}
    assert len(typed) > 3
    assert all(text.startswith("whats the") and text.endswith(" 4,417.50") for text in typed)


def test_examples_shows_each_kind(folder, tmp_path):
    def examples(*arguments):
        return CliRunner().invoke(app, ["examples", *map(str, arguments)])

    shown = examples(folder).output
    assert all(f"{row['kind']}: one of" in shown for row in read(folder) + read(folder, "open"))
    drawn = json.loads(examples(folder, "--kind", "yes", "--count", 2, "--json").stdout)
    assert [row["kind"] for rows in drawn.values() for row in rows] == ["yes", "yes"]
    assert (
        "has no 'maybe' examples"
        in str((done := examples(folder, "--kind", "maybe")).exception) + done.output
    )
    assert "`pagefault prepare` writes it" in str((done := examples(tmp_path)).exception) + done.output
