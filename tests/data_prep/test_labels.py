import pytest

from pagefault.data_prep.conversation import Conversation, Question
from pagefault.data_prep.labels import Example, Labeller
from pagefault.data_prep.names import rename, wrong_speaker
from pagefault.data_prep.words import tidy_answer, topic_of
from pagefault.kernel import Memory, Window

LINES = [
    ("s1", "Andrew", "My tutor is called Imke."),
    ("s1", "Joanna", "Is she strict?"),
    ("s1", "Andrew", "The weather has turned."),
    ("s2", "Joanna", "Any news?"),
    ("s2", "Andrew", "Imke plays the bassoon, I learned yesterday."),
    ("s2", "Joanna", "What a lovely sound!"),
    ("s2", "Andrew", "Time for lunch."),
    ("s3", "Joanna", "I heard some bassoons and thought of you."),
]
MEMORIES = [
    Memory(text, id=str(number), speaker=speaker, session_id=session)
    for number, (session, speaker, text) in enumerate(LINES)
]
SINGLE = Question(0, "What does Imke play?", "the bassoon", "single-hop", ("4",))
CHAIN = Question(1, "What does Andrew's tutor play?", "bassoon", "multi-hop", ("0", "4"))
WHEN = Question(2, "When did Andrew learn what Imke plays?", "1 March 2021", "temporal", ("4",))
INFERRED = Question(3, "Is Imke musical?", "Yes", "single-hop", ("4",))


@pytest.mark.parametrize(
    ("question", "loaded", "kind"),
    [
        (SINGLE, [4], "answer"),
        (SINGLE, [0, 6], "withheld"),
        (SINGLE, [5], None),  # A neighbour of the evidence.
        (SINGLE, [7], None),  # The answer, in a message that nobody cited.
        (CHAIN, [0, 4], "answer"),
        (CHAIN, [0, 1], "missing_link"),
        (CHAIN, [4], None),
        (WHEN, [0], "withheld"),
        (WHEN, [6], None),  # The session's heading shows the date.
        (INFERRED, [0], None),
    ],
)
def test_a_fault_is_taught_only_when_the_answer_is_surely_absent(question, loaded, kind):
    labeller = Labeller(Conversation("c", MEMORIES, [question]))
    example = labeller.label(question, [MEMORIES[number] for number in loaded])
    assert (example and example.kind) == kind


def test_recent_turns_and_reloads_count_as_loaded():
    labeller = Labeller(Conversation("c", MEMORIES, [SINGLE]))
    assert labeller.label(SINGLE, [Memory("It was a bassoon.", id="recent")]) is None
    assert labeller.label_reload(SINGLE, [], Window(MEMORIES[4:5])).reply == "the bassoon"
    assert labeller.label_reload(SINGLE, [], Window(MEMORIES[:1])).reply == "CONTEXT_NEEDED: Imke play"


def test_a_missing_links_topic_names_the_missing_fact():
    question = Question(
        1, CHAIN.text, "bassoon", "multi-hop", ("0", "4"), topics=("tutor name", "Imke plays")
    )
    labeller = Labeller(Conversation("c", MEMORIES, [question]))
    assert [labeller.label(question, loaded).topic for loaded in ([], MEMORIES[:1])] == [
        "tutor name",
        "Imke plays",
    ]


def test_an_answer_that_spells_the_marker_is_not_a_fault():
    question = Question(0, "What did it print?", "CONTEXT_NEEDED: x", "single-hop")
    assert Example(question, "answer").reply == "CONTEXT NEEDED: x"


@pytest.mark.parametrize(
    ("question", "topic"),
    [
        ("What kind of kite did Wilma's nephew recently buy?", "kite Wilma nephew buy"),
        ("Which old map did Wilma lend Cosmo on March 3, 2021?", "old map Wilma lend Cosmo"),
        ("Who is Wilma?", "Who is Wilma"),
    ],
)
def test_topics_are_short_queries(question, topic):
    assert topic_of(question) == topic


@pytest.mark.parametrize(
    ("gold", "taught"),
    [("March 3rd, 2021", "3 March 2021"), ("3 March, 2021", "3 March 2021"), ("March 2021", "March 2021")],
)
def test_dates_are_taught_as_the_window_writes_them(gold, taught):
    assert tidy_answer(gold) == taught


def test_renaming_follows_nicknames_and_spares_other_words():
    names = {"Andrew": "Joanna", "Joanna": "Andrew"}
    assert rename("And Jo? A gift for Andrew's Joy.", names) == "And Andrew? A gift for Joanna's Joy."


def test_a_speaker_is_swapped_only_where_that_makes_a_sure_trap():
    def swap(text, loaded):
        question = Question(0, text, "Imke", "single-hop", ("0",))
        trap = wrong_speaker(question, ["Andrew", "Joanna"], loaded)
        return trap and (trap.text, trap.answer)

    assert swap("Who tutors Andrew?", MEMORIES[:2]) == ("Who tutors Joanna?", None)
    assert swap("Who does Andrew call his tutor?", MEMORIES[:2]) is None
    assert swap("Who tutors Andrew and Joanna?", MEMORIES[:2]) is None
    assert swap("Who tutors Andrew?", [MEMORIES[0], Memory("Imke teaches me too.", speaker="Joanna")]) is None
    assert swap("Who tutors Andrew?", [Memory("Imke tutors us.", id="0", speaker="Andrew")]) is None
