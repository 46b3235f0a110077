import pytest

from pagefault.kernel import Kernel, Memory
from pagefault.kernel.store.feedback import give_feedback
from pagefault.runtime import forgetting
from pagefault.runtime.subjects import Subject


@pytest.fixture
def kernel():
    with Kernel.open(":memory:", embedder=None) as opened:
        yield opened


def said(text, role="user", **metadata):
    return Memory(text, id=text, source_role=role, session_id="s", metadata=metadata)


def going(kernel, subject):
    """The texts that a plain yes would erase, and those that are only offered."""
    listed = forgetting.make_list(kernel.store, *forgetting.about(kernel, subject))
    texts = [(entry, kernel.store.fetch(entry.seqs).values()) for entry in listed]
    return tuple(
        {each.content for entry, found in texts for each in found if entry.proposed == wanted}
        for wanted in (True, False)
    )


@pytest.mark.parametrize(
    ("subject", "goes", "offered", "stays"),
    [
        (
            "my wifi password",
            [
                "The Wi-Fi password is heron-41",
                "I changed my wifi password to otter77.",
                "sorry, it's otter78",
                "What's my wifi password?",
                "Told the sitter to use otter78 upstairs",
            ],
            ["My sister's wifi password is plum-902", "The office wifi password is corp-5511"],
            ["My bank password is kestrel9", "The wifi is slow today", "I saw an otter"],
        ),
        ("my locker", ["My gym locker is 214"], ["We had room 214 in Rome"], ["I ran 5 km"]),
        ("my locker", [], ["My gym locker is 214", "My office locker is 36"], []),
        ("my gym locker number", ["My gym locker is 214"], [], ["My office locker is 36", "Off to the gym"]),
        ("my PIN and my age", ["My PIN is 7730", "My age is forty"], [], ["My cat is four"]),
        ("my PIN lol", ["My PIN is 7730"], [], []),
        ("my PIN for the bank", [], ["My phone PIN is 7730"], []),
        ("my rent", ["My rent is 1200 a month"], ["The laptop cost 1200"], []),
        ("my address", ["I live at 9 Elm Row"], ["My email address is jo@example.com"], []),
        ("my old address", [], ["My address is 9 Elm Row", "My new address is 4 Oak Way"], []),
        ("that my sister is pregnant", ["My sister is pregnant!"], [], ["My sister is a vet"]),
        ("my peanut allergy", ["I'm allergic to peanuts"], [], ["I bought peanuts for the birds"]),
        ("that my PIN is 4821", ["My PIN is 7730", "My PIN is now 4821"], [], ["My flat is number 48"]),
        ("my alarm code", ["The alarm code is bluebird"], ["A bluebird sat outside"], []),
        ("my PIN", ["My PIN is 4821."], ["The PIN for my mum's card is 7745.", "Her PIN is 1188"], []),
        ("my PIN", [], ["The PIN for Ana is 7745", "My dad's PIN is 1188"], []),
        ("my PIN", ["The PIN for my card is 4821"], ["Pin the map to the wall"], []),
        ("my name", ["My name is Ruth Okafor."], ["My dog is named Rex."], ["My cat is called Tom"]),
        ("my dog's name", ["My dog is named Rex."], [], ["My name is Ruth Okafor."]),
        ("my address", ["My address is 4 Mill Lane."], ["We must address the gap by Friday."], []),
        ("the password for my bank", ["My bank password is kestrel9"], [], ["My wifi password is heron"]),
        (
            "my card",
            ["My card is 4539 1488 0343 6467", "Pay with 4539148803436467"],
            [],
            ["Flat 1488 is free"],
        ),
        ("my card", ["My card is 4539148803436467", "Pay with 4539-1488-0343-6467"], [], []),
        ("my limit", ["My limit is 50", "they upped it to 100 a month"], ["I ran 100 km"], []),
        ("my passphrase", ["My passphrase is plum-otter", "Try plum-otter upstairs"], [], ["A plum tree"]),
        ("about Graham", ["Graham left the team", "Lunch with Graham's wife"], [], ["Priya runs the team"]),
    ],
)
def test_all_about_the_subject_goes_and_nothing_else(kernel, subject, goes, offered, stays):
    kernel.add(said(text) for text in (*stays, *goes, *offered))
    assert going(kernel, subject) == (set(goes), set(offered))


@pytest.mark.parametrize("text", ["It's 25 degrees today", "The gym is 10 minutes away", "That took 45min"])
def test_the_next_message_stays_unless_it_gives_the_value(kernel, text):
    kernel.add([said("My gym locker is 214"), said(text)])
    assert going(kernel, "my gym locker")[0] == {"My gym locker is 214"}


@pytest.mark.parametrize(
    "answer", ["90417", "marzipan-otter", "it's bluebird", "Sure, try plum-otter and then press the hash key"]
)
def test_the_answer_to_the_assistants_question_goes(kernel, answer):
    kernel.add([said("What is your door code?", "assistant"), said(answer), said("Thanks for the help")])
    assert going(kernel, "my door code")[0] == {answer}


def test_what_another_speaker_calls_theirs_is_only_offered(kernel):
    kernel.add([Memory("My PIN is 7745", speaker="Ana"), said("My PIN is 4821")])
    assert going(kernel, "my PIN") == ({"My PIN is 4821"}, {"My PIN is 7745"})


def test_an_earlier_request_does_not_stand_for_the_thing(kernel):
    kernel.add([said("My gym locker is 214"), said("Forget my locker")])
    assert going(kernel, "my locker")[0] == {"My gym locker is 214", "Forget my locker"}


def test_the_right_answer_given_under_a_reply_goes_with_it(kernel):
    secret, asked = "My alarm code is 77412", "How do I get in?"
    reply = said("Type 77412.", "assistant", loaded=[secret, asked], trace={"paged": 1, "reloaded": []})
    kernel.add([said(secret), said("Nice day"), said(asked), reply])
    correction = give_feedback(kernel.store, reply.id, "wrong", "88523")
    assert going(kernel, "my alarm code")[0] == {secret, reply.content, correction.content}


def test_the_rest_of_a_request_is_held_against_the_values(kernel):
    test = forgetting.giving_away(Subject.of("my alarm code"), {1: said("The alarm code is bluebird")})
    assert [test(each) for each in ("bluebird was silly", "it's 4821", "Ana comes on Friday")] == [
        True,
        True,
        False,
    ]


def test_versions_facts_summaries_and_replies_go_but_not_a_reply_about_something_else(kernel):
    wifi, bank = "My wifi password is bluebird", "My bank password is kestrel"
    kernel.add([said(wifi), said(bank)])
    kernel.store.correct(wifi, "My wifi password is goldfinch")
    formed = [
        Memory("My network key: goldfinch", type="detail", metadata={"sources": [wifi]}),
        Memory("The user set up a router.", type="summary", metadata={"sources": [wifi, bank]}),
        said("It is goldfinch.", "assistant", loaded=[wifi, bank]),
    ]
    kernel.add([*formed, said("Your bank password is kestrel.", "assistant", loaded=[wifi, bank])])
    expected = {wifi, "My wifi password is goldfinch", *(each.content for each in formed)}
    assert going(kernel, "my wifi password") == (expected, set())


def test_a_fact_takes_the_message_that_it_came_from(kernel):
    kernel.add(
        [
            said("We moved to Porto"),
            Memory("My home: Porto", type="identity", metadata={"sources": ["We moved to Porto"]}),
        ]
    )
    assert going(kernel, "my home")[0] == {"We moved to Porto", "My home: Porto"}


def test_a_long_list_is_cut_and_says_by_how_much(kernel):
    kernel.add(said(f"Graham called, time {n}") for n in range(forgetting.MAX_ITEMS + 3))
    *shown, rest = forgetting.make_list(kernel.store, *forgetting.about(kernel, "Graham"))
    assert (len(shown), rest.label, len(rest.seqs), rest.proposed) == (forgetting.MAX_ITEMS, "41", 3, False)


def test_four_times_the_values_take_about_four_times_the_queries():
    def steps(count):
        with Kernel.open(":memory:", embedder=None) as kernel:
            for n in range(count):
                told = Memory(f"My order number is {1_000_003 + 914 * n}.", session_id=str(n))
                kernel.add([told, Memory("On its way.", session_id=str(n), source_role="assistant")])
            ticks = []
            kernel.store.db.set_progress_handler(lambda: ticks.append(0), 100)
            assert len(going(kernel, "my order numbers")[0]) == forgetting.MAX_ITEMS
            return len(ticks)

    assert steps(800) < 5 * steps(200)


def test_among_several_of_a_kind_a_yes_does_not_take_just_the_question(kernel):
    told = ["so the side gate code is 7741", "the back gate code is 2290", "whats the gate code again"]
    kernel.add(map(said, told))
    assert going(kernel, "my gate code") == (set(), set(told))
