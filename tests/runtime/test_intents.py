import pytest
from hypothesis import given, settings, strategies

from pagefault.runtime.intents import Intent, clauses, extent, guess, read_command
from pagefault.runtime.selection import ListAnswer, read_selection
from pagefault.runtime.subjects import Subject


@pytest.mark.parametrize(
    "text",
    [
        "Forget my PIN",
        "Whoops, forget my PIN please!",
        "hey, could you please wipe my PIN, thanks",
        "Would you mind forgetting my PIN?",
        "I’d like you to forget my PIN",
        "Forget everything you know about my PIN",
        "Delete all mentions of my PIN from your memory",
        "Remove my PIN",
        "That was careless. Forget my PIN.",
        "don't remember my PIN",
        "I don't want you to remember my PIN",
        "I'd rather you didn't remember my PIN",
        "Stop storing my PIN",
        "I shouldn't have told you my PIN",
        "forget the PIN, I shouldn't have told you",
        "I gave you my PIN by mistake. Please forget it.",
        "My PIN - please forget it",
        "I want my PIN deleted",
        "Take my PIN out of your memory",
        "Delete the message where I gave you my PIN",
        "Forget my PIN and tell me a joke",
    ],
)
def test_a_request_to_forget_is_guessed_however_it_is_worded(text):
    intent = guess(text)
    assert (intent.action, Subject.of(intent.subject).terms) == ("forget", ("pin",))


@pytest.mark.parametrize(
    ("texts", "reach"),
    [
        (
            "forget that|Forget what I just said|Delete my last message|That's private, erase it from memory",
            "last",
        ),
        ("Forget this conversation|delete our whole chat", "session"),
        (
            "Forget everything you know about me|Wipe your memory|I lost my job. Forget everything",
            "everything",
        ),
        ("Forget about Graham|Forget that I live in Porto|forget 58213", "subject"),
    ],
)
def test_how_much_is_to_go(texts, reach):
    assert {extent(guess(text).subject) for text in texts.split("|")} == {reach}


@pytest.mark.parametrize(
    ("texts", "guessed"),
    [
        ("Remember that I'm vegan.|remember I'm vegan|Please remember: Ana hates olives", ("remember", True)),
        (
            "Keep in mind I only have ten minutes|Don’t forget that I'm vegan!|I'm vegan. Remember that."
            "|Remember that time I lost my passport|Summarise this. Remember that my PIN is 1234.",
            ("remember", False),
        ),
        ("What do you know about me?|what have you got on me|Show my profile", ("profile", True)),
        ("Delete the second paragraph|Remove my PIN", ("forget", False)),
        (
            "I always forget my password|Forgot my keys again|I don't remember my PIN|Don't delete my PIN"
            "|Deleted my PIN by accident|Did you forget my name?|How do I delete my account?|Take my advice"
            "|Remove the onions from the recipe|Don't forget to add tests|Remember when we went to Rome?"
            "|Do you remember my locker number?|What do you know about Mexico?|Remember that I said so?",
            None,
        ),
    ],
)
def test_other_wording(texts, guessed):
    found = {text: (intent := guess(text)) and (intent.action, intent.certain) for text in texts.split("|")}
    assert found == dict.fromkeys(found, guessed)


def test_a_command_is_a_whole_message():
    assert read_command(" /Forget my PIN\n") == Intent("forget", "my PIN")
    assert read_command("/profile") == Intent("profile")
    assert not any(map(read_command, ["/forgetting", "Type /forget my PIN", "/profile/me is a path", "/usr"]))


@pytest.mark.parametrize(
    ("texts", "answer"),
    [
        ("yes|Y|Yes, please.|go ahead|do it|yes, all of them", ListAnswer("yes")),
        ("yes, forget it|delete them|Erase", ListAnswer("yes", explicit=True)),
        ("no|No thanks|cancel|never mind|don't|keep it|no, don't delete it", ListAnswer("no")),
        ("1 and 3a|only 1, 3a|yes, but only 1 and 3a", ListAnswer("yes", frozenset({"1", "3a"}))),
        ("2-4|2 to 4", ListAnswer("yes", frozenset("234"))),
        ("all but 2|yes, but keep 2|yes except 2", ListAnswer("yes", but=frozenset("2"))),
        ("1 and 3, not 2", ListAnswer("yes", frozenset("13"), frozenset("2"))),
        ("Yes, everything", ListAnswer("everything")),
        (
            "yes?|forget it|yes but not the bank one|yes no|keep 1, erase 2|keep 2|no 2|yes but 2|ok"
            "|ok thanks|sure|thanks|all|everything|Thank you for everything|All good, thanks"
            "|2 people|58213|4-2|...|",
            None,
        ),
    ],
)
def test_only_a_bare_answer_is_one(texts, answer):
    assert {text: read_selection(text) for text in texts.split("|")} == dict.fromkeys(
        texts.split("|"), answer
    )


PARTS = "forget|remember|that|my|it|İ|please|yes|but|and|2|٢|-|:|.|?|,|\n||deleted"


@settings(derandomize=True, max_examples=300, deadline=None)
@given(strategies.lists(strategies.sampled_from(PARTS.split("|")), max_size=8).map(" ".join))
def test_no_text_breaks_the_readers_and_the_clauses_are_all_of_it(text):
    guess(text), read_selection(text), read_command(text)
    assert "".join(text[start:end] for start, end in clauses(text)) == text
