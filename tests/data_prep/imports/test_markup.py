import random

import pytest

from pagefault.data_prep.imports.markup import strip_citations, strip_reasoning


@pytest.mark.parametrize(
    "reply",
    [
        "<think>\nhmm\n</think>\n\nSeven.",
        "<think>a</think><THINKING>b</THINKING> Seven.",
        "hmm, the template opened it\n</think>\nSeven.",
        "Seven. <antThinking>hmm</antThinking>",
        "Seven.\n<think>stopped in mid",
        '<details type="reasoning" done="true">\n<summary>Thought</summary>\n> ```hmm\n</details>\nSeven.',
        '<details type="tool_calls" name="add" result="7"></details>Seven.',
        ":::thinking\nhmm\n:::\nSeven.",
        "<|channel|>analysis<|message|>hmm<|end|><|start|>assistant<|channel|>final<|message|>Seven.",
    ],
)
def test_reasoning_goes(reply):
    assert strip_reasoning(reply) == "Seven."


@pytest.mark.parametrize(
    "reply",
    [
        "R1 wraps it in <think> and </think> tags.",
        "Look for `<antThinking>` in the file.",
        "Like so:\n```xml\n<think>\nhmm\n</think>\n```\nThat is all.",
        "<details><summary>More</summary>Shown on a click.</details>",
    ],
)
def test_a_reply_about_such_tags_stays_whole(reply):
    assert strip_reasoning(reply) == reply


@pytest.mark.parametrize(
    ("marker", "name"),
    [
        (r'product|["turn0product1","Caf\u00e9 27\" screen",{"render_as":"hero"}]', 'Café 27" screen'),
        ('products|{"selections":[["turn0product1","A"],["turn0product2","B"]],"tags":["x","y"]}', "A, B"),
        ("link_title|The manual|turn0search1", "The manual"),
        ('product_entity|["turn0product1"]', ""),
    ],
)
def test_linked_names_stay(marker, name):
    assert strip_citations("(\ue200" + marker.replace("|", "\ue202") + "\ue201)") == f"({name})"


def test_any_mix_of_markup_is_read_and_adds_no_word():
    parts = [*'\ue200\ue201\ue202`\n"[],\\', "<think>", "</think>", "```", "product", " word ", "<thİnk>"]
    chance = random.Random(0)
    for _ in range(2000):
        text = "".join(chance.choices(parts, k=12))
        clean = strip_citations(strip_reasoning(text))
        assert clean.count("word") <= text.count("word")
        assert not set(clean) & set("\ue200\ue201\ue202")
