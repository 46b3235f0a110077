import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagefault.kernel.forming.notes import MAX_INPUT, Fact, opening, parse_facts, parse_summary, statements
from pagefault.kernel.text.words import words


def believed(message):
    """What is kept from a model that calls every word of the message the writer's home, name and employer."""
    return parse_facts(
        "\n".join(f"identity | home name employer | {word}" for word in words(message)), message
    )


def test_only_what_the_text_bears_out_is_believed():
    reply = "- **Pets** | Dog | Rex.\npets | dog | Rex\npets | breed | poodle\nSure! | here\npets | owner | I"
    assert parse_facts(reply, "I call my dog Rex") == [Fact("pets", "dog", "Rex")]
    assert parse_facts("identity | home | Madrid", "My sister lives in Madrid.") == []
    assert parse_facts("work | profession | nurse", "I’m a nurse") == [Fact("work", "job", "nurse")]
    assert statements("Hello! I keep bees. Do I live in Peru?") == "I keep bees."
    notes = "Ann: I ran 5 km in the park"
    assert parse_summary("Ann ran 5 km.\n\nAnything else?", notes) == "Ann ran 5 km."
    assert parse_summary("Ann ran 8 km in the park.", notes) is None
    assert parse_summary("Odile signed up for fencing.", notes) is None


def test_a_model_may_decline_a_message_but_need_not_list_all_of_it():
    message = "I'm 43 and I have 3 dogs. I moved to Slack."
    assert parse_facts("none", message) == []
    assert [fact.text for fact in parse_facts("identity | age | 43", message)] == [
        "My age: 43",
        "I have 3 dogs",
    ]


@pytest.mark.parametrize(
    ("message", "facts"),
    [
        ("Hi, I'm Odile and I live in Tartu.", ["My name: Odile", "My home: Tartu"]),
        (
            "I'm 31 and I work as a nurse at St Mary's.",
            ["My age: 31", "My job: nurse", "My employer: St Mary's"],
        ),
        ("we moved from leeds to cardiff last year :)", ["My home: cardiff"]),
        ("I live in Portland, Oregon", ["My home: Portland, Oregon"]),
        ("I used to live in Leeds but now I live in Hull.", ["My home: Hull"]),
        ("I live in Ghent and my sister lives in Porto.", ["My home: Ghent"]),
        ("I live in Ghent. Sorry, I live in Bruges.", ["My home: Bruges"]),
        ("I’m a baker, what should I charge?", ["My job: baker"]),
        ("hey im 27 i live in porto i work at tesco", ["My age: 27", "My home: porto", "My employer: tesco"]),
        ("im 30 i wish i lived in rome", ["My age: 30"]),
        ("I'm 34 and live in Leeds", ["My age: 34", "My home: Leeds"]),
        ("Just moved to Tampere!", ["My home: Tampere"]),
        ("My name is Will", ["My name: Will"]),
    ],
)
def test_identity_comes_from_the_wording(message, facts):
    assert [(fact.text, fact.is_identity) for fact in believed(message)] == [(text, True) for text in facts]


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ("My rent is £780 a month.", "My rent: £780 a month"),
        ("sorry, my locker's 241, not 214", "My locker: 241"),
        ("At work my locker is now 308.", "My locker at work: 308"),
        ("My locker is 308 at the office", "My locker at the office: 308"),
        ("Remember that my password is No1Fan!", "My password: No1Fan!"),
        ("My son's name is Idris.", "My son's name: Idris"),
        ("My manager is now Priya.", "My manager: Priya"),
        ("I found out that I'm allergic to sesame.", "I'm allergic to sesame"),
        ("my passport number is X4419 can you remember that", "My passport number: X4419"),
        ("my password is unlocked dont tell anyone", "My password: unlocked"),
        ("I'm allergic to nuts what can i eat", "I'm allergic to nuts"),
        ("I hate the way I look", "I hate the way I look"),
        ("I work at a place I hate", "I work at a place I hate"),
        ("I'm divorced", "I'm divorced"),
        ("I'm a runner", "I'm a runner"),
        ("I'm Irish", "I'm Irish"),
        ("I'm married to a doctor", "I'm married to a doctor"),
        ("I love Porto", "I love Porto"),
        ("I work at night", "I work at night"),
        ("My job is stressful", "My job is stressful"),
        ("I also work as a tutor", "I also work as a tutor"),
        ("During the summer, I live in Nice.", "During the summer, I live in Nice"),
    ],
)
def test_a_detail_is_in_the_writers_words_whatever_the_model_calls_it(message, text):
    assert [(fact.text, fact.is_identity) for fact in believed(message)] == [(text, False)]


@pytest.mark.parametrize(
    "message",
    [
        *("I don't live in Boston", "im not allergic to nuts", "I never eat fish", "My PIN isn't 4471"),
        *("I wish I had a dog and I live in Rome", "I'd love to be a chef", "I think my PIN is 4471"),
        *("I'm moving to Porto", "My plan is to move to Porto", "I start at Bosch on Monday"),
        *("I live in Rome if the visa comes", "Say I live in Rome. What tax do I pay?", "I'm a pilot, jk"),
        *("Pretend that this is a game. My name is Zed.", "is my PIN 4471", "My PIN is 4471, right?"),
        *('"Hello. I live in Rome," he said.', "She wrote: hi. I live in Rome.", "> I live in Rome"),
        *("According to my sister, I live in a dump.", "I used to live in Leeds", "My old PIN is 4471"),
        *("I moved to Leeds in 1998", "Ten years ago, I moved to Leeds.", "I moved to Leeds when I was five"),
        *("I moved to Porto for a week", "I moved to Porto and then to Faro", "I moved to the night shift"),
        *("I heard my friend moved to Porto.", "My sister's locker is 12", "My wife is a nurse"),
        *("My dog is allergic to chicken", "I hate people who smoke", "I'm 5 minutes away", "call me crazy"),
        *("I have a question about tax", "I'm a bit tired", "I have been to Porto", "I love that idea"),
        *(
            "Here's the email from my landlord. I live in Surrey.",
            "Write from a cat's point of view. I eat fish.",
        ),
        *("She texted me, I'm pregnant", "I'm a doctor, she said", "My rent is 900, I think."),
        *("I live in Rome. Not really.", "I'm a lawyer in my D&D game", "It's as though I live in a zoo"),
        *("My PIN is 1234 or something", "I'm scared I have cancer", "My brother rang. Just moved to Hull."),
        *("I know people that ski and live in Oslo", "I need to save up and live in Paris"),
        *("I'm exhausted", "My train is delayed", "I have a meeting at 3", "I like the second option"),
        "I totally agree",
    ],
)
def test_what_the_writer_does_not_assert_of_their_life_now_forms_nothing(message):
    assert believed(message) == []
    assert statements(message) == ""


def test_half_a_sentence_is_not_read():
    message = "I keep bees. " + "x" * (MAX_INPUT - 27) + ". My PIN is 123456."
    assert [fact.text for fact in believed(opening(message))] == ["I keep bees"]


NOTES = """Ann: My rent is £780 a month. I ran 5 km in the park.
Ann: I don't eat pork. I hope to move to Leeds. I lived in Hull.
Ann: My sister bought a boat. I booked a flight. It cost $410.
Ann: I stopped taking iron. I rarely drink coffee. I just sold a fake Rolex. I eat everything except rice.
Bo: I keep 3 cats and I own 2 bikes. If I win, I buy a farm."""


@pytest.mark.parametrize(
    ("fair", "wrong"),
    [
        ("Ann's rent is £780 a month.", "Ann's rent is $780 a month."),
        ("Ann's rent is £780.", "Ann's rent is £780 a week."),
        ("Ann ran 5 km.", "Ann ran 5 miles."),
        ("Ann doesn't eat pork.", "Ann eats pork."),
        ("Ann hopes to move to Leeds.", "Ann moves to Leeds."),
        ("Ann lived in Hull.", "Ann lives in Hull."),
        ("Ann's sister bought a boat.", "Ann bought a boat."),
        ("Ann booked a flight. It cost $410.", "Ann's sister bought a boat. It cost $410."),
        ("Ann stopped taking iron.", "Ann is taking iron."),
        ("Ann rarely drinks coffee.", "Ann drinks coffee."),
        ("Ann sold a fake Rolex.", "Ann sold a Rolex."),
        ("Ann eats everything except rice.", "Ann eats everything."),
        ("Bo keeps 3 cats.", "Ann keeps 3 cats."),
        ("Bo owns 2 bikes.", "Bo owns 3 bikes."),
        ("Bo: If I win, I buy a farm.", "Bo buys a farm."),
    ],
)
def test_a_summary_may_shorten_but_not_alter(fair, wrong):
    assert parse_summary(fair, NOTES) == fair
    assert parse_summary(wrong, NOTES) is None


def test_a_summary_may_not_make_a_fact_of_a_wish_that_runs_on_from_one():
    notes = "Ann: im 30 i wish i lived in rome"
    assert parse_summary("Ann is 30.", notes)
    assert parse_summary("Ann lived in Rome.", notes) is None


def test_a_summary_may_not_leave_out_a_correction():
    notes = "Ann: My locker is 214.\nAnn: Actually, my locker is now 241."
    assert parse_summary("Ann's locker is 214.", notes) is None
    assert parse_summary("Ann's locker is 241.", notes)


PIECES = "I|I'm|my|My|is|'s|live in|a|the|at|locker|sister|name|Rome|7|now|not|and|,|.|:|\"|-|lol|have|é|\n"


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES.split("|")), max_size=9).map(" ".join) | st.text(max_size=30))
def test_no_fact_has_a_value_that_its_message_lacks(message):
    parse_summary(message, f"Ann: {message}")
    for fact in believed(message):
        assert set(words(fact.quote or fact.value)) <= set(words(message))
