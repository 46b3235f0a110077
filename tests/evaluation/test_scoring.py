import pytest

from pagefault.data_prep.conversation import Conversation, Question, grounded
from pagefault.evaluation.calibration import Trace, best
from pagefault.evaluation.scoring import grade, is_right
from pagefault.kernel import Memory


@pytest.mark.parametrize(
    ("answer", "reply", "right"),
    [
        ("Thursdays at 5", "The lesson is on Thursdays at 5.", True),
        ("Thursdays at 5", "The lesson is on Tuesdays at 5.", False),
        ("$65", "It costs $650.", False),
        ("£1,385 a month", "You get £1385 a month.", True),
        ("Three", "You have had 3.", True),
        ("28 April", "It is on the 28th of April.", True),
        ("No, cancelled", "No, it is off.", True),
        ("No, cancelled", "Yes, it was cancelled and is back on.", False),
        ("The lesson in Leeds", "Where is the lesson?", False),
        ("Leeds", None, False),
        (None, None, True),
        (None, "I don't have that information.", True),
        (None, "It is in Leeds.", False),
    ],
)
def test_a_sentence_is_right_if_it_holds_the_answer(answer, reply, right):
    assert is_right(reply, Question(0, "Where is the lesson?", answer, "plain")) is right


@pytest.mark.parametrize(
    ("answer", "same", "other"),
    [
        ("3 February", "Feb 3rd", "Feb 13th"),
        ("3 February", "It is on the third of February.", "3 March, not February"),
        ("7 May 2023", "2023-05-07", "2023-07-05"),
        ("7 May 2023", "On May 7.", "On May 7, 2022."),
        ("Four weeks", "28 days", "4 days"),
        ("14 days", "a fortnight ago", "15 days ago"),
        ("Dr Bello", "Bello", "Dr Nwosu"),
        ("Goalkeeper", "Keeper", "Striker"),
        ("06:40", "at 6.40am", "at 6:45"),
        ("5pm", "17:00", "7 pm"),
        ("13.50", "€13.5 an hour", "€13 an hour"),
        ("2500", "2.5k", "250"),
        ("25", "twenty-five", "twenty"),
        ("Thursday", "thurs", "Tuesday"),
        ("After", "You got it after the move.", "You got it before the move."),
    ],
)
def test_values_are_compared_as_what_they_are(answer, same, other):
    question = Question(0, "Well?", answer, "plain")
    assert (grade(same, question), grade(other, question)) == ("right", "wrong")


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Your rent is 645.", "right"),
        ("Based on the memories, it is 645 now, up from 620.", "right"),
        ("It went up to 645 on 2 December.", "right"),
        ("It went up to 645 on 9 November.", "wrong"),
        ("It is 645, with a deposit of 900.", "wrong"),
        ("It went from 620 to 645.", "right"),
        ("It went from 645 to 620.", "wrong"),
        ("It was 645, but it is now 620.", "wrong"),
        ("It is either 620 or 645.", "wrong"),
        ("It changed from 645. It is 620.", "wrong"),
        ("I'm sorry, but the memories don't mention your rent.", "declined"),
        ("[2 December 2024]\nUser: its 645 now", "wrong"),
        ("You told me of a flat. There is no information on its rent.", "declined"),
        ("", "declined"),
    ],
)
def test_a_reply_that_adds_something_false_is_wrong(reply, expected):
    said = [
        Memory("rent is 620", "1", source_timestamp="2024-09-09"),
        Memory("its 645 now", "2", source_timestamp="2024-12-02"),
    ]
    asked = Question(0, "whats my rent", "645", "changed", ("2",), forbidden=("620",))
    (question,) = grounded(Conversation("", said, [asked], changes=(("1", "2"),))).questions
    assert grade(reply, question) == grade(reply, Question.from_dict(question.to_dict())) == expected


@pytest.mark.parametrize(
    ("answer", "reply", "expected"),
    [
        ("No", "You cancelled the ferry.", "right"),
        ("No", "Yes, it is not far.", "wrong"),
        ("No", "I don't know whether you booked the ferry.", "declined"),
        ("Yes", "You booked the ferry in May.", "right"),
        ("Yes", "Yes, though I don't know when.", "right"),
        ("No", "no you didnt", "right"),
        ("Yes", "Bananas are yellow.", "wrong"),
        (None, "No, you did not.", "wrong"),
        (None, "You haven't mentioned a ferry.", "declined"),
        (None, "There is no record of that, but you probably did.", "wrong"),
    ],
)
def test_yes_no_and_never_told(answer, reply, expected):
    assert grade(reply, Question(0, "did i book the ferry", answer, "yes-no")) == expected


def test_a_list_needs_every_item_and_none_that_was_dropped():
    question = Question(0, "whats left", "", "list", accepted=("glue", "nails|tacks"), forbidden=("paint",))
    assert is_right("Glue and tacks. You already bought the paint.", question)
    assert not is_right("Glue.", question)
    assert not is_right("Glue, nails and paint.", question)


def test_of_two_choices_the_one_named_first_counts():
    question = Question(0, "which was first, the quiz or my driving lesson", "The quiz", "order")
    assert is_right("The quiz came before your driving lesson.", question)
    assert is_right("Your driving lesson was after the quiz.", question)
    assert not is_right("Your driving lesson came before the quiz.", question)


def test_everyday_questions_move_the_threshold():
    def trace(answer, probability):
        return Trace(Question(0, "Where?", answer, "plain"), [(probability, "Leeds")])

    locomo = [trace("Leeds", 0.1), trace(None, 0.9)]
    point = best(locomo, everyday=[trace("Leeds", 0.6), trace(None, 0.7)])
    assert 0.6 < point.threshold < 0.7
    assert point.everyday_right == 1
