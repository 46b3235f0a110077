from dataclasses import replace
from itertools import permutations

import pytest

from pagefault.kernel import Memory, Reply
from pagefault.kernel.forming.revision import recheck
from pagefault.kernel.forming.tasks import form
from pagefault.kernel.store import Store, derived, erasure

GHENT, BERGEN = "I live in Ghent.", "I moved to Bergen."


class LastWord:
    """A model that points at each message's last word."""

    def reply(self, messages):
        return Reply([f"life | home | {messages[-1]['content'].split()[-1]}"])


@pytest.fixture
def store():
    with Store(":memory:") as opened:
        yield opened


def say(store, text, day=1, **fields):
    return store.put(Memory(text, source="chat", source_timestamp=f"2024-01-0{day}", **fields))


def settle(store):
    list(form(store, LastWord()))
    return {each.content for each in store.memories(status="active") if each.type in ("identity", "detail")}


@pytest.mark.parametrize(
    ("messages", "facts"),
    [
        ([GHENT, BERGEN, "I moved back to Ghent."], {"My home: Ghent"}),
        ([GHENT, BERGEN, GHENT, BERGEN], {"My home: Bergen"}),
        (["My PIN is 11.", "My PIN is now 22.", "My PIN is 11."], {"My PIN: 11"}),
        (["My coach is Ed.", "My coach is now Jo.", "My coach's name is Ed."], {"My coach's name: Ed"}),
        (["I drive a Kia.", "I now drive a Fiat.", "I now drive a Kia."], {"I now drive a Kia"}),
        (
            ["My gym locker is 51.", "My office locker is now 30.", "My locker at the gym is now 66."],
            {"My office locker: 30", "My locker at the gym: 66"},
        ),
        (["My gate code is 11.", "I changed the gate code to 22."], {"I changed the gate code to 22"}),
        (["My PIN is 11.", "My other PIN is now 22."], {"My PIN: 11", "My other PIN: 22"}),
        (["My sister is Ana.", "My sister is Eva."], {"My sister: Ana", "My sister: Eva"}),
        (["My car is a Kia.", "My car is now blue."], {"My car: a Kia", "My car: blue"}),
        (["I have a dog.", "I now have a cat."], {"I have a dog", "I now have a cat"}),
        (["I take iron.", "I now take zinc."], {"I take iron", "I now take zinc"}),
        (["I love playing go.", "I now love playing gin."], {"I love playing go", "I now love playing gin"}),
        (
            ["I train on Fridays.", "I also train on Mondays.", "I now train on Sundays."],
            {"I now train on Sundays"},
        ),
        ([BERGEN, GHENT, "I don't live in Ghent anymore."], set()),
        ([GHENT, "I used to live in Ghent.", GHENT], {"My home: Ghent"}),
        ([GHENT, "I don't live in Porto.", "My sister no longer lives in Ghent."], {"My home: Ghent"}),
        (["I work at Acme.", "I'm allergic to eggs.", "I quit Acme.", "I'm not allergic to eggs."], set()),
    ],
)
def test_the_order_of_forming_does_not_matter(messages, facts):
    for order in permutations(range(len(messages))):
        with Store(":memory:") as store:
            for at in order:
                say(store, messages[at], day=at + 1)
                settle(store)
            assert settle(store) == facts, order
    for formed_first in range(len(messages)):  # With one time for all, and the rest read newest first.
        with Store(":memory:") as store:
            for at, text in enumerate(messages, 1):
                say(store, text)
                if at == formed_first:
                    settle(store)
            assert settle(store) == facts, formed_first


def test_a_place_named_in_another_sentence_keeps_two_things_apart(store):
    class Placing:
        def reply(self, messages):
            return Reply(["gym | locker | 51" if "51" in messages[-1]["content"] else "office | locker | 30"])

    say(store, "I joined a gym. My locker is 51.")
    say(store, "First day at the office. My locker is 30.", 2)
    list(form(store, Placing()))
    assert {each.subtype for each in store.memories(type="detail")} == {"gym locker", "office locker"}


def test_each_speaker_has_facts_of_their_own(store):
    say(store, GHENT, speaker="Ann")
    say(store, BERGEN, 2, speaker="Bo")
    say(store, "I don't live in Ghent.", 3, speaker="Bo")
    assert settle(store) == {"My home: Ghent", "My home: Bergen"}


def test_a_remark_that_expires_ends_no_lasting_fact(store):
    say(store, GHENT)
    say(store, BERGEN, 2, expires_at="2999-01-01")
    say(store, "I left Ghent.", 3, kind="session")
    assert settle(store) == {"My home: Ghent", "My home: Bergen"}


def test_a_repeated_fact_keeps_its_pin_and_outlives_one_of_its_messages(store):
    say(store, "My PIN is 11.")
    settle(store)
    store.put(replace(store.memories(type="detail")[0], pinned=True))
    again = say(store, "My PIN is 11 again.", 2)
    settle(store)
    assert [each.content for each in store.pinned().values()] == ["My PIN: 11"]
    erasure.delete(store, again.id)
    assert settle(store) == {"My PIN: 11"}


def unchecked(store, text, attribute, value, day=1, type="identity", **fields):
    """A fact as it was kept on a model's word."""
    message = say(store, text, day)
    derived.mark(store, [message.id], derived.READ)
    fact = derived.formed(f"My {attribute}: {value}", [message], type=type, subtype=attribute, subject="gym")
    return store.put(replace(fact, **fields))


def test_a_recheck_archives_what_was_formed_wrongly_and_loses_nothing(store):
    right = [
        unchecked(store, "I work as a nurse.", "job", "nurse"),
        unchecked(store, "My gym locker is 51.", "locker", "51", type="detail"),
        unchecked(store, "I'm so old, 99 at least.", "age", "99", pinned=True),
    ]
    unchecked(store, GHENT, "home", "Ghent", id="home")
    unchecked(store, "I heard my friend moved to Porto.", "home", "Porto", 2, id="home")
    unchecked(store, "My son's name is Idris.", "name", "Idris")
    unchecked(store, "My friend is allergic to walnuts.", "allergy", "walnuts", type="detail")
    before = [each.content for each in store.memories(superseded=True)]

    assert [each.content for each in recheck(store)] == [
        "My home: Porto",
        "My name: Idris",
        "My allergy: walnuts",
    ]
    assert settle(store) == {"My home: Ghent", "My son's name: Idris", *(each.content for each in right)}
    assert [each.content for each in store.memories(superseded=True)][: len(before)] == before
    assert [store.get(each.id) for each in right] == right
    changes = store.changes()
    assert recheck(store) == []
    assert store.changes() == changes


def test_a_recheck_leaves_the_last_word_to_the_user(store):
    store.correct(
        unchecked(store, GHENT, "home", "Ghent", id="home").id, "My home: Bruges", said_at="2024-01-02"
    )
    unchecked(store, "I wish I lived in Porto.", "home", "Porto", 3, id="home")
    assert settle(store) == {"My home: Bruges"}
    store.put(replace(store.require("home"), status="active"))
    assert settle(store) == {"My home: Bruges", "My home: Porto"}


def test_a_new_value_replaces_one_in_the_older_wording(store):
    class Gym:
        def reply(self, messages):
            return Reply(["gym | locker | 66"])

    unchecked(store, "My gym locker is 51.", "locker", "51", type="detail")
    say(store, "My gym locker is now 66.", 2)
    list(form(store, Gym()))
    assert [each.content for each in store.memories(type="detail")] == ["My gym locker: 66"]
