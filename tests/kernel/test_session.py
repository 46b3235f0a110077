from itertools import pairwise

import pytest
from scripted import Scripted

from pagefault.kernel import Kernel, Limits, Memory, Profile
from pagefault.kernel.session import Session
from pagefault.kernel.store import erasure


@pytest.fixture
def kernel():
    with Kernel.open(":memory:", embedder=None) as opened:
        yield opened


def test_a_turn_pages_first_and_then_stores_what_was_loaded(kernel):
    kernel.add([Memory("My gym locker is 5821.", id="gym")])
    turn = Session(kernel).turn("What is my gym locker?", Scripted("5821"), Limits())
    _, question, reply = kernel.store.memories()
    assert (turn.reply, turn.stored) == (reply, True)
    assert reply.metadata["loaded"] == ["gym", question.id]


def test_a_turn_follows_the_models_profile_unless_it_is_given_limits(kernel):
    kernel.add([Memory(f"Locker {number} is mine.") for number in range(5)])
    model = Scripted("a", "b")
    model.profile = Profile(limits=Limits(memories=2, tokens=50), count_tokens=lambda text: 1)
    own, given = (Session(kernel).turn("Which locker?", model, each) for each in (None, Limits(memories=3)))
    assert [len(turn.answer.window.memories) for turn in (own, given)] == [2, 3]
    assert (own.answer.window.tokens, own.reply.metadata["trace"]["budget"]) == (1, 50)


def test_recent_turns_come_from_this_session_alone(kernel):
    model, session = Scripted("b", "d", "f"), Session(kernel)
    Session(kernel).turn("a", model, Limits())
    for text in ("c", "e"):
        session.turn(text, model, Limits())
    assert [message["content"] for message in model.prompts[-1][1:-1]] == ["c", "d"]


def test_what_was_said_is_stored_when_the_reply_is_interrupted(kernel):
    with pytest.raises(KeyboardInterrupt):
        Session(kernel).turn("I keep bees.", Scripted(KeyboardInterrupt()), Limits())
    assert [memory.content for memory in kernel.store.memories()] == ["I keep bees."]


def test_a_session_that_may_not_store_still_follows_the_talk(kernel):
    model, session = Scripted("b", "d"), Session(kernel, may_store=lambda: False)
    assert [session.turn(text, model, Limits()).stored for text in ("a", "c")] == [False, False]
    assert [message["content"] for message in model.prompts[-1][1:-1]] == ["a", "b"]
    assert kernel.store.memories() == []


def test_a_refusal_is_never_paged_and_its_topic_goes_with_the_question(kernel):
    turn = Session(kernel).turn("Is my code 90210?", Scripted("CONTEXT_NEEDED: code 90210"), Limits())
    assert turn.reply.refused and kernel.page("have that in my memory").memories == []
    assert kernel.store.memories()[0].metadata == {"topics": ["code 90210"]}
    assert "code" not in str(turn.reply)


def test_the_message_is_stored_before_the_model_runs_and_is_not_paged_for_itself(kernel):
    class Looking(Scripted):
        def reply(self, messages):
            stored.append([memory.content for memory in kernel.store.memories()])
            return super().reply(messages)

    stored, model = [], Looking("CONTEXT_NEEDED: my bees")
    turn = Session(kernel).turn("Where are my bees?", model)
    assert stored == [["Where are my bees?"]]
    assert turn.answer.loaded == turn.answer.window.recent == []


def test_a_message_that_is_erased_during_its_reply_does_not_come_back(kernel):
    turn = Session(kernel).turn(
        "I keep bees.", Scripted("Bees!"), on_event=lambda event: erasure.forget_scope(kernel.store)
    )
    assert not turn.stored and kernel.store.memories() == []


def test_a_reply_expires_with_the_memory_that_it_was_taken_from(kernel):
    (door,) = kernel.add([Memory("The door code is 77412.", expires_at="2999-01-01")])
    model, session = Scripted("It is 77412.", "Good night."), Session(kernel)
    replies = [session.turn(text, model).reply for text in ("What is the door code?", "Lock the door")]
    assert [reply.expiry for reply in replies] == [door.expiry, None]


@pytest.mark.parametrize("erased", ["gym", "first question"])
def test_a_chat_stays_resident_until_something_in_it_is_erased(kernel, erased):
    kernel.add([Memory("My gym locker is 5821.", id="gym")])
    model, session = Scripted(*"abcdef"), Session(kernel)
    model.profile = Profile(3, Limits(chat_tokens=9000))
    session.turn(Memory("Zanzibar! My locker?", id="first question", session_id=session.id), model)
    for text in ("Two", "Three", "Four"):
        last = session.turn(text, model)
    assert all(now[: len(before)] == before for before, now in pairwise(model.prompts))
    assert erased in last.reply.metadata["loaded"]
    erasure.erase(kernel.store, kernel.store.seqs([erased]).values(), "delete")
    session.turn("Five", model)
    assert {"gym": "5821", "first question": "Zanzibar"}[erased] not in str(model.prompts[-1])
