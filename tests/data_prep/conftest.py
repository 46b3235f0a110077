"""A small invented data set in LoCoMo's format. Every answer is a word that is said exactly once."""

import json
from random import Random

import pytest

from pagefault.data_prep.locomo import read_locomo

PEOPLE = [("Ottilie", "Barnaby"), ("Wilma", "Cosmo"), ("Perpetua", "Lorcan"), ("Thea", "Magnus")]
THINGS = [
    "kayak",
    "lantern",
    "quilt",
    "drone",
    "teapot",
    "anvil",
    "easel",
    "tent",
    "globe",
    "kite",
    "drum",
    "sled",
]
DEEDS = [("bought", "buy"), ("repaired", "repair")]


def invent_sample(number):
    rng, speakers = Random(number), PEOPLE[number]
    dialogue, questions = {"speaker_a": speakers[0], "speaker_b": speakers[1]}, []
    stories = rng.sample([(thing, deed) for thing in THINGS for deed in DEEDS], 24)
    for session in range(1, 7):
        turns = dialogue[f"session_{session}"] = []
        dialogue[f"session_{session}_date_time"] = f"9:05 am on {session} March, 2021"
        for thing, (did, do) in stories[4 * session - 4 : 4 * session]:
            teller, listener = rng.sample(speakers, 2)
            place = "Z" + "".join(rng.choices("bcdfghklmnprtv", k=6))
            evidence = [f"D{session}:{len(turns) + 1}"]
            for speaker, text in [
                (teller, f"Guess what, {listener}! I {did} a {thing} in {place}."),
                (listener, f"Good for you. Send me a picture of the {thing} you {did}."),
                (teller, f"Will do, once the {thing} is {did} and dusted."),
            ]:
                turns.append({"speaker": speaker, "dia_id": f"D{session}:{len(turns) + 1}", "text": text})
            asked = {"question": f"Where did {teller} {do} a {thing}?", "evidence": evidence}
            questions.append({**asked, "answer": place, "category": 4})
            if rng.random() < 0.25:
                trap = {"question": f"Where did {listener} {do} a {thing}?", "adversarial_answer": place}
                questions.append({**asked, **trap, "category": 5})
    return {"sample_id": f"conv-{number}", "conversation": dialogue, "qa": questions}


@pytest.fixture
def samples():
    return [invent_sample(number) for number in range(len(PEOPLE))]


@pytest.fixture
def save(tmp_path):
    def write(value, name="data.json"):
        (tmp_path / name).write_text(json.dumps(value))
        return tmp_path / name

    return write


@pytest.fixture
def conversations(samples, save):
    return read_locomo(save(samples))
