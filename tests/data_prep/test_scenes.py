"""The made-up people's scenes and SQuAD's paragraphs, and the rows that they become."""

import json
import re

import pytest

from pagefault.data_prep.people import read_people
from pagefault.data_prep.people.scene_files import read_scenes
from pagefault.data_prep.prepare import Recipe, prepare_examples
from pagefault.data_prep.squad import read_paragraphs
from pagefault.inference.preset import choose_preset
from pagefault.jobs.prepare import prepare
from pagefault.kernel import Limits, Profile
from pagefault.kernel.protocol import MARKER

PEOPLE = 12
RECIPE = Recipe(synthetic_chats=0, validation_chats=0, people=PEOPLE, reload_share=0.3)


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("scenes")
    prepare_examples([], out, RECIPE, Profile(2, Limits(10, 700, 1, 3, 250, highlight=True)), embedder=None)
    return out


def asked(rows):
    """Each row with the question that it was made from, and all that its prompt shows before that."""
    people = {person.id: person.conversation for person in read_scenes()[:PEOPLE]}
    for row in rows:
        *prompt, reply = (message["content"] for message in row["messages"])
        shown, _, text = "\n\n".join(prompt).rpartition("\n\n")
        chat = people[row["window"].partition("/")[0]]
        if len(found := [question for question in chat.questions if question.text == text]) == 1:
            yield row["kind"], found[0], shown, reply, {memory.id: memory for memory in chat.memories}


def is_shown(memory, shown):
    return set(re.findall(r"\w+", memory.content)) <= set(re.findall(r"\w+", shown))


def test_no_person_is_in_two_splits():
    splits = [read_scenes(), read_scenes(validation=True)]
    chats = [*([person.conversation for person in split] for split in splits), read_people(held_out=True)]
    said = [{m.content for chat in split for m in chat.memories if len(m.content) > 60} for split in chats]
    assert all(said)
    assert sum(map(len, said)) == len(set().union(*said))


def test_every_scene_is_well_formed():
    for person in (*read_scenes(), *read_scenes(validation=True)):
        for scene in person.scenes:
            for question in scene.questions:
                assert set(question.evidence) <= {memory.id for memory in scene.memories}
                assert question.answer != ""
                assert not re.search(r"[*{]", question.reply or "")


def test_an_answer_is_taught_only_with_its_evidence_and_a_fault_only_without(folder):
    kinds = set()
    for kind, question, shown, reply, memories in asked(read_rows(folder / "train.jsonl")):
        kinds.add(kind)
        whole = all(is_shown(memories[id], shown) for id in question.evidence)
        if not reply.startswith(MARKER):
            assert question.answer is not None
            assert whole
        elif question.answer is not None:
            assert not whole
            assert question.category in ("plain", "chain")  # An older value might answer any other.
    assert kinds >= {"answer", "near_miss", "owner", "premise", "missing_link", "withheld", "reload_answer"}


def test_a_distance_is_there_to_copy(folder):
    distances = [each for each in asked(read_rows(folder / "train.jsonl")) if each[1].category == "distance"]
    assert len(distances) > PEOPLE
    assert all(question.answer in shown for _, question, shown, _, _ in distances)


def test_answers_are_sentences_unless_short_ones_are_asked_for(folder):
    forms = {
        ("Answer in a few words." in shown, reply == question.reply)
        for kind, question, shown, reply, _ in asked(read_rows(folder / "train.jsonl"))
        if kind == "answer" and question.reply.rstrip(".") != question.answer
    }
    assert forms == {(False, True), (True, False)}


def test_validation_is_of_other_people(folder):
    names = [
        {row["window"].partition("/")[0] for row in read_rows(folder / f"{n}.jsonl")}
        for n in ("train", "valid")
    ]
    assert names[1]
    assert names[0].isdisjoint(names[1])


def test_a_paragraph_has_as_many_near_misses_as_answers_and_no_telltale_negation(tmp_path):
    def question(text, start=None):
        return {
            "question": text,
            "answers": [] if start is None else [{"text": "Oslo", "answer_start": start}],
        }

    qas = [
        question("Where is it?", 30),
        question("Which city?", 30),
        question("Where isn't it?"),
        question("Why?"),
    ]
    paragraph = {"context": "The museum opened. It stands in Oslo.", "qas": qas}
    (path := tmp_path / "squad.json").write_text(
        json.dumps({"data": [{"title": "T", "paragraphs": [paragraph]}]})
    )
    (read,) = read_paragraphs(path, 5)
    assert [(q.text, q.answer) for q in read.questions] == [("Where is it?", "Oslo"), ("Why?", None)]
    assert read.questions[0].evidence == (read.memories[1].id,)


def test_a_source_that_cannot_be_had_is_named_and_left_out(tmp_path, monkeypatch, tiny_model):
    monkeypatch.setenv("PAGEFAULT_SQUAD", str(tmp_path / "absent.json"))
    events, recipe = [], Recipe(synthetic_chats=0, validation_chats=0, people=1, paragraphs=3)
    prepare([], tmp_path, recipe, choose_preset("small", tiny_model), None, events.append)
    assert "Going on without SQuAD 2.0" in events[0].text
    assert json.loads((tmp_path / "manifest.json").read_text())["sources"] == ["made-up people"]
