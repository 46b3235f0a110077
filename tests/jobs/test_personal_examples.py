import pytest
from lockers import GYM

from pagefault.data_prep.conversation import Question
from pagefault.jobs.personal_examples import write_examples
from pagefault.jobs.personal_history import Stretch
from pagefault.jobs.personal_report import open_examinee
from pagefault.jobs.progress import silent
from pagefault.kernel import Memory

SAID = [Memory(f"My gym locker is 5821, row {row}.", row, source_role="user") for row in ("nine", "ten")]


@pytest.mark.parametrize(("answer", "wanted", "kept"), [("5821", 9, 2), ("5821", 1, 1), ("row", 9, 0)])
def test_a_question_is_kept_if_the_adapter_reads_the_same_answer_in_its_source(
    tiny_adapter, monkeypatch, answer, wanted, kept
):
    def write_question(model, memory):  # The tiny model cannot write one.
        return Question(0, GYM, answer, "plain", (memory.id,))

    monkeypatch.setattr("pagefault.jobs.personal_examples.write_question", write_question)
    period = Stretch(SAID, SAID, []).sample(wanted)
    (examples,) = write_examples(open_examinee(tiny_adapter), [period], None, silent)
    assert [each.question.answer for each in examples] == [answer, None] * kept
