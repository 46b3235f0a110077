"""Each way of putting something right wins at once, whatever has been formed from the old words."""

from datetime import UTC, datetime, timedelta

import pytest
from scripted import Scripted

from pagefault.kernel import Limits, Memory, Profile
from pagefault.kernel.session import Session
from pagefault.kernel.store.derived import formed
from pagefault.kernel.store.feedback import give_feedback

OLD = "the locker they gave me at the pool is 214"
QUESTIONS = ["What's my locker number?", "which locker do i use for swimming", "pool locker"]


@pytest.fixture
def kernel(kernel, filler):
    kernel.add(filler)
    return kernel.using(Profile(limits=Limits(highlight=True)))


@pytest.fixture(params=["detail", "identity"])
def told(request, kernel, chat):
    """The message, and the fact that was formed from it."""
    message, _ = kernel.add(chat(OLD, "Got it, locker 214."))
    fact = formed("My swimming locker number: 214", [message], type=request.param, subject="sport")
    kernel.add([fact, formed("They were given locker 214 for swimming.", [message], type="summary")])
    return message, fact


def say(kernel, before, *texts):
    """In the same session, taking turns with the assistant."""
    roles = ("user", "assistant")
    return kernel.add(
        Memory(text, session_id=before.session_id, source_role=roles[n % 2], source_timestamp=at)
        for n, text in enumerate(texts)
        for at in [before.said_at + timedelta(minutes=5 + n)]
    )


def assert_holds(kernel, question, new="341", old="214"):
    """The old value is shown only as earlier, and the last word beside the question is the new one."""
    window = kernel.page(question, 6)
    assert new in window.text
    assert all("(earlier)" in line for line in window.text.splitlines() if old in line), window.text
    assert new in window.highlight.splitlines()[-1]


def test_a_formed_fact_leads_to_its_message_and_is_not_loaded(kernel, told):
    message, fact = told
    window = kernel.page("swimming number", 4)
    assert [memory for memory in window.memories if "214" in memory.content] == [message]
    assert fact in kernel.search("swimming number", 5)


def test_a_summary_leads_to_its_session(kernel, chat):
    session = kernel.add(chat("Flights are booked.", "Good.", "Hotel too."))
    kernel.add([formed("They planned a holiday.", session, type="summary")])
    loaded = kernel.page("holiday").memories
    assert session[0] in loaded and all(memory.type == "message" for memory in loaded)


def test_an_identity_fact_is_loaded_for_other_questions(kernel, told):
    assert (told[1] in kernel.page("Is chess fun?").memories) == (told[1].type == "identity")


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize(
    "turns",
    [
        ["sorry, it's actually 341"],
        ["oh wait i read it wrong, 341"],
        ["whats my pool locker", "Your pool locker is 214.", "hmm no i think they changed it to 341"],
    ],
)
def test_saying_so_in_chat(kernel, told, turns, question):
    say(kernel, told[0], *turns)
    assert_holds(kernel, question)


@pytest.mark.parametrize("question", QUESTIONS)
def test_editing_the_fact(kernel, told, question):
    kernel.store.correct(told[1].id, "My swimming locker number: 341")
    assert_holds(kernel, question)


@pytest.mark.parametrize("question", QUESTIONS)
def test_editing_the_message(kernel, told, question):
    kernel.store.correct(told[0].id, OLD.replace("214", "341"), said_at=told[0].said_at)
    assert_holds(kernel, question)
    assert "214" not in kernel.page(question).text


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize(
    "reply", ["It is 214.", "From what you said back in spring, I believe you want 214."]
)
def test_calling_a_reply_wrong(kernel, told, reply, question):
    """The "Wrong…" button and `/wrong` both come here."""
    turn = Session(kernel).turn("whats my locker", Scripted(reply))
    give_feedback(kernel.store, turn.reply.id, "wrong", "341")
    assert_holds(kernel, question)


def test_the_last_of_several_corrections_holds(kernel, told):
    for wrong, right in (("214", "300"), ("300", "341")):
        turn = Session(kernel).turn("whats my locker", Scripted(f"It is {wrong}."))
        give_feedback(kernel.store, turn.reply.id, "wrong", right)
    for old in ("214", "300"):
        assert_holds(kernel, "pool locker", old=old)


def test_a_new_version_of_a_fact_links_messages_that_share_no_word(kernel, told):
    (later,) = kernel.add(
        [Memory("theyve put me in 341", source_role="user", source_timestamp=datetime.now(UTC))]
    )
    kernel.add([formed("My locker: 341", [later], type=told[1].type, supersedes=told[1].id)])
    assert_holds(kernel, "What did they give me at the pool?")


@pytest.mark.parametrize("question", ["What do I drive?", "what car have i got"])
@pytest.mark.parametrize("is_formed_again", [False, True])
def test_what_is_taken_back_does_not_stay_current(kernel, chat, question, is_formed_again):
    old, new = kernel.add([*chat("I drive a Civic."), *chat("I no longer drive a Civic.")])
    (fact,) = kernel.add([formed("My car: Civic", [old], type="identity")])
    if is_formed_again:
        kernel.add([formed("My car: no longer a Civic", [new], type="identity", supersedes=fact.id)])
    lines = [line for line in kernel.page(question, 4).text.splitlines() if "Civic" in line]
    assert lines == [f"User (earlier): {old.content}", f"User (later): {new.content}"]
