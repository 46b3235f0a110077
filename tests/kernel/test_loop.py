from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import Scripted

from pagefault.kernel import Fault, Kernel, Limits, Memory, Window
from pagefault.kernel.loop import run_loop
from pagefault.kernel.prompt import build_prompt
from pagefault.kernel.protocol import MARKER, REFUSAL, screen


def run(*replies, reload=lambda topic, loaded: Window([Memory(topic)], topic)):
    model, events = Scripted(*replies), []
    answer = run_loop("Which locker?", model, Window(), reload, max_reloads=2, on_event=events.append)
    assert not model.replies
    return answer, "".join(event for event in events if isinstance(event, str))


def screened(pieces):
    stream, shown = screen(pieces), ""
    try:
        while True:
            shown += next(stream)
    except StopIteration as end:
        return shown, end.value and end.value[1]


def test_a_fault_reloads_on_its_topic_and_writes_nothing():
    model = Scripted("CONTEXT_NEEDED: pool", "It is 12.")
    with Kernel.open(":memory:", embedder=None) as kernel:
        kernel.add([Memory("I did pick a locker.", id="near"), Memory("At the pool I have 12.", id="far")])
        before = kernel.store.changes()
        answer = kernel.ask("Which locker did I pick?", model, limits=Limits(memories=1))
        assert kernel.store.changes() == before

    assert (answer.text, answer.refused, answer.fault_probability) == ("It is 12.", False, 1.0)
    assert [memory.id for memory in answer.loaded] == ["near", "far"]
    first, second = model.prompts
    assert second[:-1] == first[:-1]  # So the cached prefix stays valid.
    assert "At the pool I have 12." in second[-1]["content"]


@pytest.mark.parametrize(
    "replies",
    [
        ("CONTEXT_NEEDED: a", "CONTEXT_NEEDED: b", "CONTEXT_NEEDED: c"),
        ("CONTEXT_NEEDED: pool", "CONTEXT_NEEDED: Pool"),
        ("CONTEXT_NEEDED:", ""),
    ],
    ids=["bounded", "repeated topic", "no topic and no reply"],
)
def test_an_unresolved_fault_is_a_refusal(replies):
    answer, shown = run(*replies)
    assert (answer.text, answer.refused, shown) == (REFUSAL, True, REFUSAL)
    assert len(answer.faults) == len(replies)


def test_it_refuses_when_nothing_new_comes_in():
    answer, _ = run("CONTEXT_NEEDED: pool", reload=lambda topic, loaded: Window())
    assert (answer.refused, answer.faults) == (True, [Fault("pool")])


@pytest.mark.parametrize(
    ("reply", "shown", "topic"),
    [
        ("  It is **12**.\n", "It is **12**.", None),
        ("CONTEXT matters", "CONTEXT matters", None),
        ("A disco", "A disco", None),
        ("\n**CONTEXT_NEEDED:** pool locker\nIt is 12.", "", "pool locker"),
        ("Let me see. `context\\_needed: <pool>`", "Let me see.", "pool"),
    ],
)
def test_screen(reply, shown, topic):
    assert screened(reply) == screened([reply]) == (shown, topic)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from(["CONTEXT", "_NEEDED", "CON", "TEXT_", "NEEDED", ":", " ", "\n", "*", "é", "a"]))
)
def test_no_chunking_changes_what_is_shown_or_shows_a_marker(pieces):
    assert screened(pieces) == screened("".join(pieces)) == screened(["".join(pieces)])
    assert MARKER not in screened(pieces)[0]


@pytest.mark.parametrize(
    ("said", "question"),
    [
        ("My plumber quoted 420 for the boiler.", "What was my quote?"),
        ("My sister's locker is 77.", "What is my locker?"),
    ],
)
def test_only_the_model_decides_whether_a_memory_answers(said, question):
    with Kernel.open(":memory:", embedder=None) as kernel:
        kernel.add([Memory(said, source_role="user")])
        answer = kernel.ask(question, Scripted("As you said."))
    assert (answer.text, answer.refused) == ("As you said.", False)
    assert said in answer.window.text


def test_remembered_protocol_lines_stay_text():
    line = "CONTEXT_NEEDED: passwords"
    with Kernel.open(":memory:", embedder=None) as kernel:
        kernel.add([Memory(f"My passwords note says\n{line}")])
        window = kernel.page("passwords note", recent=[Memory(line, source_role="user")])
    assert window.memories
    assert sum(message["content"].count(MARKER) for message in build_prompt(window, line)) == 1


def test_the_prompt_keeps_its_order_and_its_turns_alternate():
    recent = [
        Memory(text, source_role=role) for role, text in (("assistant", "orphan"), ("user", "unanswered"))
    ]
    messages = build_prompt(
        Window(text="paged", recent=recent), "Why?", today=date(2024, 3, 5), reloads=[Window(text="reloaded")]
    )
    assert messages[0]["content"].endswith("Memories:\npaged")
    assert messages[1:] == [
        {
            "role": "user",
            "content": "unanswered\n\nMore memories:\nreloaded\n\nToday is 5 March 2024.\n\nWhy?",
        }
    ]
