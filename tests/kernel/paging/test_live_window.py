from datetime import date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagefault.kernel import Kernel, Limits, Memory, PagefaultError, Profile
from pagefault.kernel.paging.packing import pins_left_out
from pagefault.kernel.window import estimate_tokens


@pytest.mark.parametrize(
    "text", ["Hey, what's up for today?", "morning! ok, so today", "hi, how is today going"]
)
def test_a_friendly_question_pages_like_any_other(kernel, filler, text):
    plan = Memory("The dentist is tomorrow at 3.", source_role="user", source_timestamp="2024-06-04")
    kernel.add([*filler, plan])
    assert plan in kernel.page(text, today=date(2024, 6, 5)).memories


def test_a_follow_up_pages_with_the_recent_turns(kernel, chat, filler):
    told = chat("I ran the Lisbon marathon yesterday.")
    recent = chat("Did I ever run a marathon?", "Yes, in Lisbon.")
    kernel.add([*told, *filler, *recent])
    assert told[0] not in kernel.page("When was that?", limit=4).memories
    window = kernel.page("When was that?", limit=4, recent=recent)
    assert told[0] in window.memories
    assert window.recent == recent
    assert not {each.id for each in recent} & {each.id for each in window.memories}


@pytest.mark.parametrize("question", ["for how much", "and the other one?", "what saddle would suit"])
def test_a_follow_up_pages_what_the_chat_is_about(kernel, chat, filler, question):
    told = [*chat("Sold the tandem, 240."), *chat("The tandem I kept has 26 inch wheels.")]
    recent = chat("been thinking about my tandem", "What about it?")
    kernel.add([*told, *filler, *recent])
    assert all(memory in kernel.page(question, 6, recent=recent).memories for memory in told)


def test_a_greeting_loads_next_to_nothing(hashing, filler):
    with Kernel.open(":memory:", embedder=hashing()) as kernel:
        kernel.add(filler)
        assert len(kernel.page("thanks!").memories) <= 3


@pytest.mark.parametrize("question", ["what did i get up to in the last 4 days", "anything next month?"])
def test_a_period_is_paged_by_when_things_were_said_and_when_they_are(kernel, filler, question):
    said = {"2024-06-02": "Gig is on 19 July.", "2024-06-04": "Booked Crete for next month."}
    told = kernel.add(Memory(text, source_role="user", source_timestamp=day) for day, text in said.items())
    kernel.add(filler)
    assert all(memory in kernel.page(question, 4, today=date(2024, 6, 5)).memories for memory in told)


def test_a_thought_sent_in_several_messages_is_loaded_whole(kernel, filler):
    texts = ["so about the boiler", "guy came round", "needs a new pump", "380 all in"]
    burst = [
        Memory(text, source_role="user", session_id="b", source_timestamp="2024-06-01") for text in texts
    ]
    kernel.add([*filler, *burst])
    assert all(memory in kernel.page("what was wrong with the boiler", 8).memories for memory in burst)


def test_a_new_subject_ignores_the_recent_turns(kernel, chat, filler):
    recent = chat("Tell me about rowing.", "Rowing is a sport.")
    kernel.add(filler)
    assert "archery" in kernel.page("Who tried archery with me?", limit=3, recent=recent).memories[0].content


@pytest.mark.parametrize("question", ["What were we working on?", "Hi! Where did we leave off last time?"])
def test_resuming_loads_the_end_of_the_last_session(kernel, chat, filler, question):
    last = chat("The parser drops commas.", "Let me see.", "Line 40 looks wrong.", "Try a lookahead.")
    live = chat("Hello again.", "Hello.")
    kernel.add([*last, *filler])
    assert kernel.page(question).memories == last
    kernel.add(live)
    assert kernel.page(question, limit=4, recent=live).memories == last[2:]


def test_identity_and_pinned_memories_lead_the_text(kernel, filler):
    kernel.add([*filler, Memory("The user is Sam.", type="identity"), Memory("No peanuts.", pinned=True)])
    window = kernel.page("Is chess fun?", limit=2)
    assert window.text.splitlines()[:2] == ["Note: The user is Sam.", "Note: No peanuts."]
    assert len(window.memories) == 2 + 2


@pytest.mark.parametrize(("budget", "all_fit"), [(1000, True), (120, False)])
def test_every_pin_is_loaded_or_named_and_the_answer_has_room(kernel, budget, all_fit):
    pins = kernel.add(Memory(f"Rule {number}.", pinned=True) for number in range(40))
    kernel.add([Memory("My locker is 17.")])
    window, left_out = kernel.page("locker", 9, budget), pins_left_out(kernel.store, budget)
    assert "My locker is 17." in window.text
    assert all(pin in window.memories or pin in left_out for pin in pins)
    assert (left_out == []) == all_fit


EMAIL = """Dear Ms Okoro,
Thank you for letting us look at the roof of the garage. Our surveyor enjoyed meeting your dog. He has been
with the firm for a long while, and we trust his judgement entirely. The felt has perished in several places,
and the boards beneath it are soft. We would strip all of that back and start again with new materials.
All of our work is guaranteed, and we clear up after ourselves. The whole job comes to £1,840.00 with tax.
We know that this is never welcome news. Many of our customers tell us that they wish they had called sooner.
Our crew could begin on 14 October. Please let us know what you decide. Kind regards, Pell and Daughters"""


@pytest.mark.parametrize(
    ("question", "value"),
    [("how much for the garage roof", "1,840"), ("when's the garage roof", "14 October")],
)
def test_an_excerpt_reaches_the_value_that_is_asked_for(kernel, question, value):
    kernel.add([Memory(EMAIL, source_role="user")])
    window = kernel.using(Profile(limits=Limits(highlight=True))).page(question, budget=100)
    assert "roof of the garage" in window.text and "…" in window.text
    assert value in window.text and value in window.highlight


def test_a_day_is_named_as_the_prompt_format_has_it(kernel):
    kernel.add([Memory("I flew a kite.", source_timestamp="2024-06-01")])
    headers = [kernel.using(Profile(version)).page("kite").text.splitlines()[0] for version in (2, 3)]
    assert headers == ["[1 June 2024]", "[Saturday 1 June 2024]"]


def test_old_turns_are_demoted_and_can_be_paged_back(kernel, chat):
    turns = chat("My locker is 17.", *(f"This is turn {number} of a long chat." for number in range(60)))
    kernel.add(turns)
    window = kernel.page("Which is my locker?", budget=120, recent=turns)
    assert 0 < len(window.recent) < 10
    assert window.recent == turns[-len(window.recent) :]
    assert turns[0] in window.memories


@pytest.mark.parametrize(
    "sentence", ["Nothing much happened on that day. ", "and so on ", "今天没有发生什么。"]
)
def test_a_message_larger_than_the_budget_gives_its_relevant_part(kernel, sentence):
    (memory,) = kernel.add([Memory(f"{sentence * 900} The vault code is 8841. {sentence * 900}")])
    window = kernel.page("What is the vault code?", budget=200)
    assert "vault code is 8841" in window.text
    assert window.tokens <= 200
    assert window.memories == [memory]


def test_a_last_turn_larger_than_the_budget_is_shortened_not_lost(kernel, chat):
    recent = chat("Some text. " * 500 + "The vault code is 8841.")
    (turn,) = kernel.page("And the vault code?", budget=100, recent=recent).recent
    assert turn.content.endswith("8841.")


def test_pack_keeps_the_order_of_storage_within_one_moment(kernel):
    turns = [Memory(f"Turn {n}.", id=f"t{n}", source_timestamp="2024-01-01") for n in (9, 10, 2)]
    kernel.add(turns)
    assert kernel.pack(turns[::-1]).memories == turns
    assert kernel.pack(turns[::-1], limit=2).memories == turns[1:]


def test_a_negative_budget_is_refused(kernel):
    with pytest.raises(PagefaultError, match="-1 tokens"):
        kernel.page("chess", budget=-1)


COUNTERS = [estimate_tokens, len, lambda text: len(text.split()), lambda text: len(text) ** 2 // 200 + 1]
drafts = st.tuples(st.integers(1, 60), st.none() | st.integers(0, 3), st.sampled_from([False, False, True]))


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(
    st.lists(drafts, max_size=12),
    st.integers(0, 8),
    st.integers(0, 300),
    st.integers(0, 6),
    st.sampled_from(COUNTERS),
)
def test_the_budget_is_never_exceeded(shapes, limit, budget, turns, count):
    memories = [
        Memory(
            f"Kite {number} flew yesterday." + " Very high." * size,
            source_timestamp=None if day is None else datetime(2024, 1, 1) + timedelta(day),
            pinned=pinned,
        )
        for number, (size, day, pinned) in enumerate(shapes)
    ]
    with Kernel.open(":memory:", embedder=None, count_tokens=count) as kernel:
        kernel.add(memories)
        window = kernel.page("Which kite flew?", limit, budget, recent=memories[len(memories) - turns :])
    shown = [text for text in (window.text, *(turn.content for turn in window.recent)) if text]
    assert sum(map(count, shown)) == window.tokens <= budget
    ids = [memory.id for memory in (*window.memories, *window.recent)]
    assert len(set(ids)) == len(ids)
    assert len(window.recent) + sum(not memory.pinned for memory in window.memories) <= limit
