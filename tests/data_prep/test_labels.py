import pytest

from pagefault.data_prep.conversation import Conversation, Question
from pagefault.data_prep.labels import Label, Labeller
from pagefault.data_prep.lessons import Example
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


def test_a_missing_links_topic_names_what_the_first_link_gave():
    labeller = Labeller(Conversation("c", MEMORIES, [CHAIN]))
    assert labeller.label(CHAIN, MEMORIES[:1]) == Label("missing_link", "Imke Andrew tutor play")
    assert labeller.label(CHAIN, []) == Label("withheld", "Andrew tutor play")


def test_a_yes_or_no_is_never_told_only_when_nothing_on_its_subject_is_loaded():
    said = ["booked the ferry", "rain", "its off, storm", "the ferry port has a new cafe"]
    memories = [Memory(text, str(n), session_id=str(n)) for n, text in enumerate(said)]
    question = Question(0, "am i taking the ferry", "No", "yes-no", ("2",))
    labeller = Labeller(Conversation("c", memories, [question], changes=(("0", "2"),)))
    labels = [labeller.label(question, [memory]) for memory in memories]
    assert [label and label.kind for label in labels] == [None, "never_told", "no", None]


def test_an_answer_that_spells_the_marker_is_not_a_fault():
    question = Question(0, "What did it print?", "CONTEXT_NEEDED: x", "single-hop")
    assert Example(question, Label("answer"), Window()).reply() == "CONTEXT NEEDED: x"


@pytest.mark.parametrize(
    ("question", "topic"),
    [
        ("What kind of kite did Wilma's nephew recently buy?", "kite Wilma nephew buy"),
        ("Which old map did Wilma lend Cosmo on March 3, 2021?", "old map Wilma lend Cosmo"),
        ("Who is Wilma?", "Wilma"),
        ("Who was it?", "Who was it"),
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
