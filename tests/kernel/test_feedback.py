import pytest
from scripted import Scripted

from pagefault.kernel import Kernel, Memory, PagefaultError, Profile
from pagefault.kernel.session import Session
from pagefault.kernel.store import erasure
from pagefault.kernel.store.feedback import give_feedback, read_feedback

QUESTION = "What is my gym locker?"


@pytest.fixture
def kernel(tmp_path):
    with Kernel.open(tmp_path / "memory.db", embedder=None) as kernel:
        kernel.add([Memory("The gym has blue towels.", "towels", source_role="user")])
        yield kernel


@pytest.fixture
def reply(kernel):
    return Session(kernel).turn(QUESTION, Scripted("It is 1111.")).reply


def test_a_correction_is_paged_at_once_and_the_wrong_reply_is_not(kernel, reply):
    give_feedback(kernel.store, reply.id, "wrong", "2580")
    text = kernel.page("Which locker is mine at the gym?").text
    assert "2580" in text
    assert "1111" not in text


def test_a_second_correction_replaces_the_first(kernel, reply):
    for answer in ("2580", "2581"):
        give_feedback(kernel.store, reply.id, "wrong", answer)
    (feedback,) = read_feedback(kernel.store)
    assert (feedback.question.content, feedback.right_answer) == (QUESTION, "2581")
    assert [memory.id for memory in feedback.loaded] == ["towels"]
    assert "2580" not in kernel.page(QUESTION).text


@pytest.mark.parametrize("which", ["loaded", "question", "correction"])
def test_erasing_any_part_takes_the_example(kernel, reply, which):
    correction = give_feedback(kernel.store, reply.id, "wrong", "2580")
    ids = {"loaded": "towels", "question": reply.metadata["loaded"][-1], "correction": correction.id}
    erasure.delete(kernel.store, ids[which])
    assert list(read_feedback(kernel.store)) == []
    assert kernel.store.holds(correction.id) == (which == "loaded")  # It repeats the question.


def test_bad_feedback_changes_nothing(kernel, reply):
    for arguments, complaint in [
        ((reply.id, "wrong", " "), "right answer"),
        ((reply.id, "right", "2580"), "Only a wrong reply"),
        (("towels", "right"), "not a model's reply"),
    ]:
        with pytest.raises(PagefaultError, match=complaint):
            give_feedback(kernel.store, *arguments)
    assert list(read_feedback(kernel.store)) == []


def test_a_personal_adapter_answers_in_its_own_scope_alone(kernel):
    assert kernel.ask("Hi", Scripted("Hello"), profile=Profile(scope="user:default")).text == "Hello"
    with pytest.raises(PagefaultError, match="another person's"):
        kernel.ask("Hi", Scripted("Hello"), profile=Profile(scope="user:bob"))
