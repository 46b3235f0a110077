import pytest
from scripted import Scripted

from pagefault.runtime.claims import NOT_ERASED, NOT_PINNED, NOT_STORED, TruthfulModel


def corrected(reply, question="Hello", stores=True, **options):
    return "".join(TruthfulModel(Scripted(reply), question, lambda: stores, **options).reply([]).pieces)


@pytest.mark.parametrize(
    ("reply", "question", "stores", "expected"),
    [
        ("Got it. I'll remember that! What next?", "I keep bees", False, f"Got it. {NOT_STORED} What next?"),
        ("I’ve saved that. I won't forget it.", "I keep bees", False, f"{NOT_STORED}"),
        ("Sure, I will keep that in mind.", "I keep bees", False, f"Sure, {NOT_STORED}"),
        ("I've pinned that.", "Stick this up top", True, NOT_PINNED),
        ("I have deleted it from my memory.", "Olvida mi PIN", True, NOT_ERASED),
        ("Okay. I've forgotten your PIN.", "Lose my PIN", True, f"Okay. {NOT_ERASED}"),
        ("Consider it forgotten.", "Lose my PIN", True, NOT_ERASED),
        ("Done! Your PIN has been deleted.", "My PIN needs deleting", True, NOT_ERASED),
        ("I won't remember that.", "Off the record, I quit", True, NOT_ERASED),
    ],
)
def test_a_false_claim_is_replaced_by_what_is_so(reply, question, stores, expected):
    assert corrected(reply, question, stores) == expected


@pytest.mark.parametrize(
    ("reply", "question", "stores"),
    [
        ("Got it. I'll remember that.", "I keep bees", True),
        ("I won't remember that.", "I keep bees", False),
        ("I've removed the typos:\n\nDear Sam, I forgot to say hello.", "Remove the typos", True),
        ("I haven't deleted it. I can't forget things myself.", "Did you delete it?", True),
        ("CONTEXT_NEEDED: locker I use\nmore", "Do you remember my locker?", False),
    ],
)
def test_any_other_reply_is_left_as_it_is(reply, question, stores):
    assert corrected(reply, question, stores) == reply


def test_a_tool_may_really_have_deleted_something():
    assert corrected("I've deleted it.", "Delete the file", has_tools=True) == "I've deleted it."


def test_text_that_cannot_be_a_claim_is_not_held_back():
    pieces = TruthfulModel(Scripted("Bees hum"), "Hello", lambda: False).reply([]).pieces
    assert list(pieces) == [*"Bees", " h", *"um"]
