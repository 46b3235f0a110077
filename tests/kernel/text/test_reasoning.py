import pytest
from hypothesis import given, settings, strategies
from scripted import Scripted

from pagefault.kernel import Kernel
from pagefault.kernel.errors import EmptyReply
from pagefault.kernel.text.reasoning import without_reasoning

THOUGHT = "I could write CONTEXT_NEEDED: boats."
REASONED = [
    f"<think>\n{THOUGHT}\n</think>\n\n",
    f"\n<thinking>{THOUGHT}</thinking> <think></think>",
    f"[THINK]{THOUGHT}[/THINK]",
    f"<|channel|>analysis<|message|>{THOUGHT}<|end|><|start|>assistant<|channel|>final<|message|>",
    f"<|start|>assistant<|channel|>analysis<|message|>{THOUGHT}<|end|><|channel|>final<|message|>",
    "<|channel|>final<|message|>",
    f"analysis{THOUGHT}assistantfinal",
]
PLAIN = ["analysis shows it", "<b>Hi</b>", "Use a <think> tag, then </think>.", "<", "[1] Yes", "a"]


def ask(reply):
    with Kernel.open(":memory:", embedder=None) as kernel:
        shown = []
        answer = kernel.ask("Where is my dinghy?", Scripted(reply), on_event=shown.append)
        return answer, "".join(each for each in shown if isinstance(each, str))


@pytest.mark.parametrize("reasoning", REASONED)
def test_reasoning_is_not_the_reply_and_hides_no_fault(reasoning):
    answer, shown = ask(f"{reasoning}At the pier.")
    assert answer.text == shown == "At the pier."
    assert [fault.topic for fault in ask(f"{reasoning}CONTEXT_NEEDED: mooring")[0].faults] == ["mooring"]


def test_reasoning_that_never_ends_is_an_error_and_no_refusal():
    with pytest.raises(EmptyReply, match="still reasoning"):
        ask("<think>Let me see")


def test_reasoning_that_the_prompt_opened_is_left_out_of_the_answer():
    assert ask("Let me see.\n</think>\n\nAt the pier.")[0].text == "At the pier."


@settings(derandomize=True, deadline=None)
@given(strategies.sampled_from(["", *REASONED]), strategies.sampled_from(PLAIN), strategies.data())
def test_where_the_stream_is_cut_makes_no_difference(reasoning, reply, data):
    text = reasoning + reply
    cuts = sorted(data.draw(strategies.lists(strategies.integers(0, len(text)))))
    pieces = [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]
    assert "".join(without_reasoning(pieces)).strip() == reply
