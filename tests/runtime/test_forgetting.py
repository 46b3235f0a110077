import pytest

from pagefault.kernel import Kernel, Memory
from pagefault.runtime import forgetting


@pytest.fixture
def kernel():
    with Kernel.open(":memory:", embedder=None) as opened:
        yield opened


def said(text, role="user", **metadata):
    return Memory(text, id=text, source_role=role, session_id="s", metadata=metadata)


def going(kernel, subject):
    """The texts that a plain yes would erase, and those that are only offered."""
    items = forgetting.propose(kernel, subject).items
    taken = {m.content for i in items if i.proposed for m in (i.memory, *i.dependents.values())}
    return taken, {item.memory.content for item in items if not item.proposed}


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
        ("my rent", ["My rent is 1200 a month"], ["The laptop cost 1200"], []),
        ("my address", ["I live at 9 Elm Row"], ["My email address is jo@example.com"], []),
        ("my old address", [], ["My address is 9 Elm Row", "My new address is 4 Oak Way"], []),
        ("that my sister is pregnant", ["My sister is pregnant!"], [], ["My sister is a vet"]),
        ("my peanut allergy", ["I'm allergic to peanuts"], [], ["I bought peanuts for the birds"]),
        ("that my PIN is 4821", ["My PIN is 7730", "My PIN is now 4821"], [], ["My flat is number 48"]),
        ("my alarm code", ["The alarm code is bluebird"], ["A bluebird sat outside"], []),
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


def test_the_answer_to_the_assistants_question_goes(kernel):
    kernel.add([said("What is your door code?", "assistant"), said("90417")])
    assert going(kernel, "my door code")[0] == {"What is your door code?", "90417"}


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
    proposal = forgetting.propose(kernel, "Graham")
    assert (len(proposal.items), proposal.unlisted) == (forgetting.MAX_ITEMS, 3)
