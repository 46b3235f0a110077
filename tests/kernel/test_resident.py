"""Prompt version 3: a chat's pages stay loaded, and a needless fault ends in an answer."""

from dataclasses import replace
from datetime import date

import pytest
from scripted import Scripted

from pagefault.kernel import Kernel, Limits, Memory, Window
from pagefault.kernel.loop import run_loop
from pagefault.kernel.prompt import FORMATS, PromptTurn, write_turns
from pagefault.kernel.protocol import REFUSAL
from pagefault.kernel.resident import Resident, with_room

SATURDAY = date(2024, 3, 2)


def page(text):
    return Window(text=text, prompt_version=3)


def test_a_turn_appends_only_the_lines_that_are_not_shown_yet():
    first = PromptTurn("Bike?", page("[1 May]\nUser: red bike\n[2 May]\nUser: ok"), SATURDAY, reply="Red.")
    text = "[1 May]\nUser: red bike\nUser: ok\n[2 May]\nUser: ok\n[3 May]\nf.py:\n  [1]\n  User: ok"
    before, after = write_turns([first]), write_turns([first, PromptTurn("Lock?", page(text), SATURDAY)])
    assert after[:-1] == before
    assert before[1]["content"] == "Today is Saturday 2 March 2024.\n\nBike?"
    assert (
        after[-1]["content"]
        == "More memories:\n[1 May]\nUser: ok\n[3 May]\nf.py:\n  [1]\n  User: ok\n\nLock?"
    )


def test_a_full_chat_keeps_its_last_turn_with_all_that_it_saw():
    turns = [
        PromptTurn("Why?", page(f"User: shared\nUser: {n} {'word ' * 100}"), reply="So.") for n in range(4)
    ]
    limits = Limits(tokens=600, chat_tokens=2500)
    assert with_room(turns[:3], limits, len) == turns[:3]
    assert with_room(turns, limits, len) == turns[3:]
    assert "User: shared" in write_turns(turns[3:])[0]["content"]
    assert not with_room(turns, replace(limits, chat_tokens=0), len)


@pytest.mark.parametrize(("last", "text"), [("78 degrees.", "78 degrees."), ("CONTEXT_NEEDED: it", REFUSAL)])
def test_a_fault_that_finds_nothing_gets_one_last_call(last, text):
    model, events = Scripted("CONTEXT_NEEDED: ethanol", last), []
    answer = run_loop(
        "Boils at?", model, page(""), lambda *_: Window(), max_reloads=2, on_event=events.append
    )
    assert (answer.text, answer.refused, len(answer.faults)) == (text, text == REFUSAL, 1)
    assert [FORMATS[3].last_call in prompt[-1]["content"] for prompt in model.prompts] == [False, True]
    assert "".join(event for event in events if isinstance(event, str)) == text


@pytest.mark.parametrize("change", ["none", "corrected", "erased", "erased in mid-turn", "another reply"])
def test_a_chat_is_unloaded_when_it_is_no_longer_true(change):
    with Kernel.open(":memory:", embedder=None) as kernel:
        store, resident, turns = kernel.store, Resident(), [PromptTurn("PIN?", page("User: 12"), reply="12")]
        _, reply = kernel.add([Memory("My PIN is 12.", id="pin"), Memory("12", source_role="assistant")])
        if change == "erased in mid-turn":
            store.remove(store.seqs(["pin"]).values(), "delete")
        resident.keep(store, turns, reply.id, ["pin", reply.id])
        if change == "corrected":
            store.put(Memory("My PIN is 13.", id="pin"))
        if change == "erased":
            store.remove(store.seqs(["pin"]).values(), "delete")
        recent = [Memory("Hm.") if change == "another reply" else reply]
        assert list(resident.turns(store, recent)) == (turns if change == "none" else [])
