import pytest
from scripted import Scripted

from pagefault.kernel import Kernel, Limits, Memory, Profile
from pagefault.kernel.attribution import MAX_DOUBT

CAREFUL = Profile(limits=Limits(max_doubt=MAX_DOUBT))


def refuses(question, *said):
    model = Scripted("An answer.")
    with Kernel.open(":memory:", embedder=None) as kernel:
        kernel.add(Memory(text, speaker=who, source_role="user", session_id=text) for who, text in said)
        return kernel.ask(question, model, profile=CAREFUL).refused and not model.prompts


@pytest.mark.parametrize(
    ("said", "question", "refused"),
    [
        ("My sister works at the harbour.", "Where do I work?", True),
        ("My sister works at the harbour.", "Where does my brother work?", True),
        ("I work at the harbour.", "Where does my sister work?", True),
        ("My sister works at the harbour.", "Where does my sis work?", False),
        ("I work at the harbour.", "Where do I work?", False),
        ("Ilse works at the harbour.", "Where does my sister work?", False),
        ("My sister got me work at the harbour.", "Where do I work?", False),
        ("My dog eats lamb.", "What do I give the dog to eat?", False),
        ("Ilse has our spare key.", "Who did I give the spare key to?", False),
        ("My sister works at the harbour.", "How do harbours work?", False),
        ("My sister works at the harbour.", "My brother works at the mill.", False),
        ("I work at the harbour.", "my sister works nights now", False),
        ("I work at the harbour.", "Any ideas where my sister could work?", False),
        ("We've got a whippet called Moss.", "What's my dog called?", False),
    ],
)
def test_with_one_user_it_goes_by_whose_fact_it_is(said, question, refused):
    assert refuses(question, (None, said)) == refused


@pytest.mark.parametrize(
    ("said", "refused"),
    [("My kayak capsized in the fjord.", True), ("I heard your kayak capsized in the fjord.", False)],
)
def test_one_person_may_tell_anothers_news(said, refused):
    assert refuses("Where did Will's kayak capsize?", ("Thea", said), ("Will", "I kayak a lot.")) == refused


def test_a_change_that_someone_else_makes_is_still_the_users_fact():
    raised = (None, "My doctor has raised the dose to 20 mg.")
    assert refuses("What dose do I take?", raised)
    assert not refuses("What dose do I take?", (None, "I take a dose of 10 mg."), raised)
