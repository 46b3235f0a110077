"""What stands beside the question, what a reload searches for, and what a reply is traced to."""

from datetime import date

import pytest
from scripted import Scripted

from pagefault.kernel import Kernel, Limits, Memory, Profile
from pagefault.kernel.paging.query import second_query

TODAY = date(2025, 4, 20)
SAID = {
    "bike": ("2025-03-01", "My bike lock code is 5512."),
    "brother": ("2025-03-03", "My brother is called Luis."),
    "blood": ("2025-03-08", "I gave blood today."),
    "quiz": ("2025-03-20", "We won the pub quiz today."),
    "newer": ("2025-04-02", "My bike lock code is now 8093."),
    "bakery": ("2025-04-05", "Luis started at the bakery."),
}


@pytest.fixture
def kernel():
    with Kernel.open(":memory:", embedder=None) as kernel:
        kernel.add(
            Memory(text, id, source_role="user", source_timestamp=day) for id, (day, text) in SAID.items()
        )
        yield kernel


def first_prompt(kernel, question, *, highlight=True, version=2, **options):
    model, profile = Scripted("Fine."), Profile(version, Limits(highlight=highlight))
    kernel.ask(question, model, profile=profile, today=TODAY, **options)
    return [message["content"] for message in model.prompts[0]]


def last_turn(kernel, question, **options):
    return first_prompt(kernel, question, **options)[-1].removeprefix("Today is 20 April 2025.\n\n")


def test_the_best_memory_stands_before_the_question_if_the_profile_says_so(kernel):
    question = "Who won the pub quiz?"
    assert last_turn(kernel, question) == f"> User: We won the pub quiz today (20 March 2025).\n\n{question}"
    assert last_turn(kernel, question, highlight=False) == question


@pytest.mark.parametrize(
    "said", ["how do i get in to the bakery", "need the bakery's name", "Luis at the bakery."]
)
def test_the_kind_of_message_makes_no_difference(kernel, said):
    assert "Luis started at the bakery." in last_turn(kernel, said)


def test_a_changed_fact_is_shown_with_its_update_last(kernel):
    assert last_turn(kernel, "What is my bike lock code?").splitlines()[:2] == [
        "> User (earlier): My bike lock code is 5512.",
        "> User (later): My bike lock code is now 8093.",
    ]


def test_distances_come_with_it(kernel):
    assert "43 days ago" in last_turn(kernel, "How many days ago did I give blood?")
    between = last_turn(kernel, "How many days were there between giving blood and the pub quiz?")
    assert "> [8 March 2025 is 12 days before 20 March 2025]" in between


def test_a_long_memory_is_cut_to_the_part_that_matches(kernel):
    filler = "It rained all through the afternoon and nobody came. " * 5
    kernel.add([Memory(f"{filler}The ferret is called Biscotti. {filler}", source_role="user")])
    (quoted,) = (
        line for line in last_turn(kernel, "What is the ferret called?").splitlines() if "Biscotti" in line
    )
    assert len(quoted) < 200


def test_what_was_just_said_can_be_the_best(kernel):
    (told,) = kernel.add([Memory("The shed key is under the gnome.", source_role="user")])
    recent = [told, Memory("Good hiding place.", source_role="assistant")]
    assert last_turn(kernel, "Where is the shed key?", recent=recent).startswith("> User: The shed key is")


def test_short_answers_are_asked_for_in_version_2_alone(kernel):
    assert last_turn(kernel, "Who?", highlight=False, brief=True) == "Answer in a few words.\n\nWho?"
    assert last_turn(kernel, "Who?", version=1, brief=True) == "Who?"


@pytest.mark.parametrize("topic", ["Luis job", "brother job"])
def test_a_reload_goes_on_from_what_the_first_page_found(kernel, topic):
    model = Scripted(f"CONTEXT_NEEDED: {topic}", "Luis is at the bakery.")
    profile = Profile(2, Limits(memories=1, reload_memories=1))
    answer = kernel.ask("Where does my brother work?", model, profile=profile, today=TODAY)
    assert [memory.id for memory in answer.loaded] == ["brother", "bakery"]


def test_a_second_query_repeats_nothing():
    query = second_query("Where does Ana work?", "Ana work job Luis Luis")
    assert query == "Where does Ana work? job Luis"


@pytest.mark.parametrize(
    ("question", "reply", "sources"),
    [
        ("What is my bike lock code?", "Your bike lock code is 8093.", ["newer"]),
        ("What was my bike lock code before?", "It was 5512.", ["bike"]),
        ("When did I give blood?", "On 8 March 2025.", ["blood"]),
        ("What is my bike lock code?", "Your bike lock code is 1234.", []),
        ("How do I oil a bike lock?", "Spray graphite into the barrel, then turn the code dials.", []),
        ("Luis is coming over.", "Is he bringing bread from the bakery?", []),
    ],
)
def test_a_reply_is_traced_to_the_memories_that_hold_it(kernel, question, reply, sources):
    answer = kernel.ask(question, Scripted(reply), today=TODAY)
    assert [memory.id for memory in answer.sources] == sources


@pytest.mark.parametrize("earlier", ["does Luis work at the bakery?", "whats luis doing at the bakery"])
def test_a_statement_is_cited_before_a_question_with_the_same_words(kernel, earlier):
    recent = [Memory(earlier, source_role="user"), Memory("Yes.", source_role="assistant")]
    answer = kernel.ask("Where does Luis work?", Scripted("At the bakery."), recent=recent, today=TODAY)
    assert [memory.id for memory in answer.sources] == ["bakery"]


def whole_prompt(kernel, question):
    return "\n".join(first_prompt(kernel, question))


def ask_earlier(kernel, text):
    kernel.add([Memory(text, source_role="user", source_timestamp="2025-04-10")])


@pytest.mark.parametrize(
    ("earlier", "question", "answer"),
    [
        ("whats the code for my bike lock", "whats the code for my bike lock", "8093"),
        ("what's my brother called?", "What is my brother's name?", "Luis"),
        ("where does Luis work?", "Where does Luis work?", "bakery"),
        ("where does Luis work?", "quick question, where does Luis work?", "bakery"),
        ("where does Luis work?", "can I ask where Luis works?", "bakery"),
        ("where does Luis work?", "I was wondering, where does Luis work?", "bakery"),
    ],
)
def test_an_earlier_question_is_not_taken_for_its_answer(kernel, earlier, question, answer):
    before = last_turn(kernel, question)
    ask_earlier(kernel, earlier)
    assert last_turn(kernel, question) == before
    assert answer in before


def test_a_question_that_was_never_answered_is_not_loaded(kernel):
    ask_earlier(kernel, "what's my passport number?")
    assert "what's my passport" not in whole_prompt(kernel, "passport number?")


@pytest.mark.parametrize(
    ("earlier", "question"),
    [
        ("is my daughter Lena too young for piano?", "What is my daughter called?"),
        ("is it worth rustproofing a ten year old car", "How old is my car?"),
        ("why is the sky blue?", "What did I ask about the sky?"),
        ("why is the sky blue?", "what was my question about the sky?"),
        ("why is the sky blue?", "I've asked you about the sky, remember?"),
        ("why is the sky blue?", "what were we discussing about the sky?"),
    ],
)
def test_an_earlier_question_counts_if_it_tells_something_or_is_asked_about(kernel, earlier, question):
    ask_earlier(kernel, earlier)
    assert earlier in whole_prompt(kernel, question)
