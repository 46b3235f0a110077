"""The made-up people's files."""

import re
from collections import Counter

import pytest

from pagefault.data_prep.labels import verdict
from pagefault.data_prep.people import read_people
from pagefault.data_prep.people.scene_files import read_scenes
from pagefault.evaluation.scoring import grade, holds_answer
from pagefault.evaluation.values import read_values
from pagefault.kernel.calculator import calculate


@pytest.fixture(scope="module")
def splits():
    fitting = [*read_people("fitting"), *read_scenes()]
    return {"fitting": fitting, "validation": read_people("validation"), "held_out": read_people("held_out")}


@pytest.fixture(scope="module")
def everyone(splits):
    return [person for people in splits.values() for person in people]


def test_no_statement_is_in_two_splits(splits):
    said = [
        {m.content for p in split for m in p.memories if len(m.content) > 60} for split in splits.values()
    ]
    assert all(said)
    assert sum(map(len, said)) == len(set().union(*said))


def test_every_label_names_a_message_and_a_change_comes_later(everyone):
    for person in everyone:
        place = {memory.id: number for number, memory in enumerate(person.memories)}
        assert {id for question in person.questions for id in question.evidence} <= place.keys()
        assert all(place[earlier] < place[later] for earlier, later in (*person.changes, *person.leans))
        assert not any(re.search(r"[*{]", question.reply or "") for question in person.questions)


def test_the_ruler_passes_every_written_reply_of_the_messy_people(everyone):
    asked = [q for person in everyone if person.messy for q in person.questions if q.reply]
    assert [q.reply for q in asked if grade(q.reply, q) != "right"] == []
    assert [q.text for q in asked for value in q.forbidden if holds_answer(value, q)] == []


def test_every_calculation_gives_its_answer(everyone):
    sums = [question for person in everyone for question in person.questions if question.calculation]
    assert len(sums) > 50
    assert all(read_values(calculate(q.calculation)).figures <= read_values(q.answer).figures for q in sums)


def test_the_messy_people_have_yes_no_and_never_told_in_equal_parts(splits):
    for people in splits.values():
        counts = Counter(verdict(q) for person in people if person.messy for q in person.questions)
        assert counts["yes"] == counts["no"] == counts["never_told"] > 0
