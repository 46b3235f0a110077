"""Windows, with the shipped weights for keywords alone."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from pagefault.kernel import Limits, Memory, Request


@pytest.fixture
def tell(kernel, chat, filler):
    """Stores each text on a day of its own, among other talk."""
    kernel.add(filler)
    return lambda *texts: kernel.add(turn for text in texts for turn in chat(text, "Noted."))[::2]


def marks(window):
    return [line for line in window.text.splitlines() if "(earlier):" in line or "(later):" in line]


@pytest.mark.parametrize(
    ("old", "new", "question"),
    [
        (
            "The piano lesson is on 3 May.",
            "They moved the piano lesson, it's the 17th now.",
            "When is piano?",
        ),
        ("My parking space is B12.", "sorry, the parking space is B21", "Where do I park?"),
        ("Membership costs 35 a month.", "Membership went up to 42.", "What did membership cost before?"),
        ("Odile runs our team.", "Odile has left, Tomasz runs the team now.", "Who is Odile?"),
    ],
)
def test_a_change_loads_with_what_it_changes_and_both_are_marked(kernel, tell, old, new, question):
    earlier, later = tell(old, new)
    window = kernel.page(question, 4)
    assert marks(window) == [f"User (earlier): {old}", f"User (later): {new}"]
    assert window.updates == [(earlier.id, later.id)]


def test_a_value_that_comes_back_is_the_later_one(kernel, tell):
    tell("My desk is on floor 2.", "My desk is on floor 5.", "My desk is on floor 2.")
    for question in ("Which floor is my desk on?", "Where was my desk originally?"):
        assert marks(kernel.page(question, 6))[-2:] == [
            "User (earlier): My desk is on floor 5.",
            "User (later): My desk is on floor 2.",
        ]
    assert kernel.page("Where was my desk originally?", 6).text.count("floor 2") == 2


@pytest.mark.parametrize(
    ("first", "second", "question"),
    [
        ("My gym locker is 17.", "I got an office locker too, number 52.", "Which is my gym locker?"),
        ("I live in Leeds.", "My friend Asha lives in York.", "Where do I live?"),
        ("My rent is 900.", "My brother pays 1200 in rent.", "What is my rent?"),
    ],
)
def test_a_lookalike_is_not_shown_as_a_change(kernel, tell, first, second, question):
    tell(first, second)
    window = kernel.page(question, 6)
    assert first in window.text
    assert marks(window) == []


def test_one_speaker_does_not_update_another(kernel):
    kernel.add([Memory("My locker is 17.", speaker="Ana"), Memory("My locker is now 52.", speaker="Ben")])
    assert kernel.page("Which locker?").updates == []


def test_a_packed_window_is_marked_as_a_paged_one(kernel, tell):
    told = tell("My locker is 17.", "I bought a kettle.", "My locker is now 52.")
    assert marks(kernel.pack(told)) == marks(kernel.page("locker")) != []


def test_an_old_value_in_a_reload_is_marked_against_the_first_page(kernel, tell):
    tell("My locker is 17.", "My locker is now 52.")
    first = kernel.page("locker", 1)
    assert first.text.endswith("User: My locker is now 52.")
    reload = kernel.reload("locker", "locker", [first], Limits(reload_memories=1))
    assert marks(reload) == ["User (earlier): My locker is 17."]


def test_a_wrong_answer_is_not_evidence_and_its_correction_is(kernel, chat, tell):
    tell("The bike lock code is 4471.")
    kernel.add(chat("whats the bike lock code", "Your bike lock code is 1234.", "no, it's 8350"))
    window = kernel.page("What is the code of my bike lock?", 4)
    assert "1234" not in window.text
    assert "User: whats the bike lock code\nUser (later): no, it's 8350" in window.text
    assert "1234" not in kernel.page("What did you say the bike lock code was?").text
    assert "1234" not in kernel.reload("?", "bike lock code", [window], Limits()).text
    assert "1234" in kernel.rank("bike lock code")[-1].content


def test_an_acknowledgement_does_not_keep_an_old_value_alive(kernel, chat):
    kernel.add([*chat("My locker is 17.", "Got it, your locker is 17."), *chat("My locker is now 52.")])
    assert "Assistant" not in kernel.page("Which locker is mine?").text


@pytest.mark.parametrize("asked", ["Can you recommend a novel?", "What's a novel I might like?"])
def test_what_the_assistant_supplied_is_found(kernel, chat, tell, asked):
    kernel.add(chat(asked, "Try Piranesi."))
    assert "Piranesi" in kernel.page("Which novel did you recommend?", 3).text


@pytest.mark.parametrize(
    "question", ["What did I do yesterday?", "what happened on tuesday", "And last Tuesday?"]
)
def test_a_question_about_a_day_loads_all_of_it(kernel, tell, question):
    day = [Memory(f"Chore {n} is done.", source_timestamp="2024-06-04", source_role="user") for n in range(7)]
    told_later = Memory("Saw a heron yesterday.", source_timestamp="2024-06-05", source_role="user")
    kernel.add([*day, told_later])
    loaded = kernel.page(question, 10, today=date(2024, 6, 5)).memories
    assert all(memory in loaded for memory in (*day, told_later))


def test_a_count_loads_every_instance_even_in_the_same_words(kernel, tell):
    told = tell(*["Finished another book."] * 9, "Finished the book about eels.")
    loaded = kernel.page("How many books have I finished?").memories
    assert all(memory in loaded for memory in told)


@pytest.mark.parametrize(("steepness", "loaded"), [(30, 2), (0, 26)])
def test_loading_stops_where_belief_runs_out(kernel, steepness, loaded):
    texts = ["The shed padlock is 9051.", *(f"Shed job {n}" for n in range(25))]
    kernel.add(Memory(text, speaker=f"p{n}") for n, text in enumerate(texts))
    shipped = kernel.pager.rankers["keywords"]
    direct = np.array([[steepness * (name == "coverage")] for name in shipped.names])
    kernel.pager.rankers = {"keywords": replace(shipped, direct=direct, output=0 * shipped.output)}
    window = kernel.page("shed padlock")
    assert ("9051" in window.text, len(window.memories)) == (True, loaded)


def test_a_question_about_a_period_gets_what_held_then_first(kernel):
    said = {"2024-01-10": "My locker is 17.", "2024-05-10": "My locker is now 52."}
    kernel.add(Memory(text, source_role="user", source_timestamp=day) for day, text in said.items())
    assert "17" in kernel.page("What was my locker in January 2024?", 1).text
    assert "52" in kernel.page("What is my locker?", 1).text


def test_a_correction_does_not_outdate_the_statement_that_it_agrees_with(kernel, chat, tell):
    (told,) = tell("The bike lock code is 8350.")
    kernel.add(chat("whats the bike lock code", "Your bike lock code is 1234.", "nope, 8350"))
    assert told.id not in dict(kernel.page("What is the bike lock code?").updates)


@pytest.mark.parametrize("word", ["passprot", "pasport", "passsport", "passpurt"])
def test_a_misspelt_word_is_found(kernel, tell, word):
    (told,) = tell("My passport expires in 2031.")
    assert kernel.rank(word, 1) == [told]


def test_words_that_lie_pages_apart_do_not_add_up(kernel, tell):
    padding = "The committee then discussed other business at length. " * 20
    _, short = tell(
        f"The boiler was mentioned. {padding} A warranty came up. {padding}",
        "The boiler warranty ends in May.",
    )
    (found,) = kernel.pager.readings(Request("boiler warranty", 9))
    coverage = dict(zip(found.seqs, found.values[:, found.names.index("coverage")], strict=True))
    assert sorted(coverage.values())[-2:] == pytest.approx([0.5, 1])
    assert kernel.rank("boiler warranty", 1) == [short]


def test_a_long_message_loads_in_part_and_stays_one_memory(kernel, tell):
    padding = "The committee then discussed other business at length. " * 40
    (minutes,) = tell(f"{padding} The stopcock is behind the cooker. {padding}")
    window = kernel.page("Where is the stopcock?", budget=600)
    assert "… " in window.text and "stopcock is behind the cooker" in window.text
    assert minutes in window.memories
    assert window.tokens < 400
