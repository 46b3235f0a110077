import json
from random import Random

import pytest
from scripted import Scripted

from pagefault.data_prep.personal import from_feedback, with_twin, write_question
from pagefault.kernel import Kernel, Limits, Memory, Profile
from pagefault.kernel.session import Session
from pagefault.kernel.store.feedback import give_feedback, read_feedback

LIMITS = Limits(memories=4, highlight=True)
SAID = [
    "My safe opens with 80316, and only Marguerite knows.",
    "The safe is behind the painting.",
    "I am allergic to tamarind.",
    "Again, so I don't forget: 80316.",
]


@pytest.fixture
def kernel():
    with Kernel.open(":memory:", embedder=None) as kernel:
        kernel.add(Memory(text, str(n), source_role="user") for n, text in enumerate(SAID))
        yield kernel.using(Profile(limits=LIMITS))


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        ("Who knows the code? | marguerite.", "Marguerite"),
        ("What opens my safe? | 12345", None),
        ("Does 80316 open my safe? | 80316", None),
        ("My safe | 80316", None),
        ("What sport do you play? | 80316", None),
        ("What opens my safe?", None),
    ],
)
def test_a_question_is_kept_only_if_its_answer_stands_in_its_source(written, answer):
    question = write_question(Scripted(written), Memory(SAID[0]))
    assert (question and question.answer) == answer


def test_a_twin_lacks_every_copy_of_the_answer(kernel):
    question = write_question(Scripted("What opens my safe? | 80316"), kernel.store.get("0"))
    answered, twin = (each.row["messages"] for each in with_twin(question, kernel, LIMITS, None))
    assert answered[-1]["content"] == "80316"
    assert twin[-1]["content"].startswith("CONTEXT_NEEDED")
    assert "painting" in str(twin)
    assert "80316" not in str(twin)


@pytest.mark.parametrize(
    ("source", "written", "secrets"),
    [
        ("0", "What opens my safe? | 80316", ["80316", "Marguerite"]),
        ("2", "What am I allergic to? | tamarind", ["tamarind"]),
    ],
)
def test_a_row_teaches_to_copy_another_value_each_time(kernel, source, written, secrets):
    asked, _ = with_twin(write_question(Scripted(written), kernel.store.get(source)), kernel, LIMITS, None)
    rows = [asked.disguised_row("w", Random(seed))["messages"] for seed in range(20)]
    assert not any(secret in json.dumps(rows) for secret in secrets)
    assert all(row[-1]["content"] in row[0]["content"] for row in rows)
    assert len({row[-1]["content"] for row in rows}) > 5


@pytest.mark.parametrize(
    ("verdict", "taught"),
    [
        (["right"], "It is in the hall."),
        (["wrong", "behind the painting"], "behind the painting"),
        (["wrong", "under the stairs"], "CONTEXT_NEEDED"),
        (["unknowable"], "CONTEXT_NEEDED"),
    ],
)
def test_feedback_teaches_what_the_window_allowed(kernel, verdict, taught):
    reply = Session(kernel).turn("Where is the safe?", Scripted("It is in the hall.")).reply
    give_feedback(kernel.store, reply.id, *verdict)
    (feedback,) = read_feedback(kernel.store)
    assert from_feedback(feedback, kernel, LIMITS).row["messages"][-1]["content"].startswith(taught)
