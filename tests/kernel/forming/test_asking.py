import random

import pytest
from scripted import Scripted

from pagefault.kernel import Reply
from pagefault.kernel.forming.asking import ask_for_lines, find_quote, opening, says_yes
from pagefault.kernel.loop import Finish


@pytest.mark.parametrize(
    ("words", "text", "quote"),
    [
        ("porto", "Hi. so, i live in Porto, ok? Bye", ("Porto", "i live in Porto")),
        ("don't eat", "i dont eat pork.", ("dont eat", "i dont eat pork")),
        ("dont eat", "I don’t eat pork", ("don’t eat", "I don’t eat pork")),
        ("eats pork", "Oh, I do not eat pork", ("Oh, I do not eat pork",) * 2),
        ("東京", "私は東京に住んでいます。", ("東京", "私は東京に住んでいます。")),
        ("a+(b", "it is a+(b", ("a+(b", "it is a+(b")),
        ("21", "locker 214", None),
        ("4", "it is 4.5", ("it is 4.5",) * 2),
        ("500", "it is 1,500", ("it is 1,500",) * 2),
        ("Ann", "I am Joanna", None),
        ("quit! today", "I quit! Today.", ("I quit! Today",) * 2),
        ("live Oslo", "I live here.", None),
    ],
)
def test_a_quote_is_the_writers_own_whole_words(words, text, quote):
    assert find_quote(words, text) == quote


def test_whatever_a_model_writes_a_quote_is_part_of_the_text():
    draw = random.Random(0)
    pieces = [
        "a",
        "B",
        "7",
        "'",
        "’",
        ".",
        ",",
        " ",
        " ",
        "|",
        " | ",
        "\n",
        "\\",
        "(",
        "*",
        "é",
        "\xa0",
        "語",
    ]
    found = 0
    for _ in range(2000):
        text, reply = ("".join(draw.choices(pieces, k=size)) for size in (60, 8))
        for _, words in ask_for_lines(Scripted(reply), [], fields=2):
            if quote := find_quote(words, text):
                found += 1
                assert quote[0] in quote[1] in text
    assert found > 50


def test_lines_are_read_through_markdown_and_the_rest_is_ignored():
    reply = 'Here you go:\n- **gym** | locker | "-4".\n| a | b | c |\na | b\na | | c\n| a | b | c |'
    assert ask_for_lines(Scripted(reply), [], fields=3) == [["gym", "locker", "-4"], ["a", "b", "c"]]


@pytest.mark.parametrize("piece", [" | 4417", "0", "\n"])
def test_an_endless_reply_is_cut_off_and_the_lines_before_it_count(piece):
    pieces = iter(["identity | home | Rome\ngym | locker | ", *[piece + "x"] * 400])

    class Looping:
        def reply(self, messages):
            return Reply(pieces)

    assert ask_for_lines(Looping(), [], fields=3) == [["identity", "home", "Rome"]]
    assert len(list(pieces)) > 200


def test_a_line_that_the_token_limit_cut_is_dropped():
    class Cut:
        def reply(self, messages):
            return Reply(["a | b | c\npin | code | 44"], finish=lambda: Finish("length"))

    assert ask_for_lines(Cut(), [], fields=3) == [["a", "b", "c"]]


def test_only_a_yes_is_a_yes():
    replies = ["yes", " **Yes**, it is.", "<think>no</think>Yes", "No", "none", "", "Ye", "a | b | yes"]
    assert [says_yes(Scripted(each), []) for each in replies] == [True] * 3 + [False] * 5


def test_an_opening_is_one_line_and_ends_on_a_whole_word():
    assert opening("a\nKnown: b") == "a Known: b"
    assert [opening("pin is 4417 ok", size) for size in (10, 11)] == ["pin is", "pin is 4417"]
