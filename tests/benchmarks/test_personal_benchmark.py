from dataclasses import replace

import pytest
from lockers import GYM

from pagefault.benchmarks import personal
from pagefault.benchmarks.personal_users import make_user, read_users
from pagefault.data_prep.conversation import Question
from pagefault.jobs.personal_report import open_examinee
from pagefault.kernel import Memory, Window
from pagefault.kernel.files import read_json
from pagefault.kernel.loop import Answer

SAID = [Memory(f"I swam {n} lengths today.", str(n), source_role="user") for n in range(100, 160)]


def test_secrets_come_before_the_tune_and_questions_after_it():
    asked = [Question(n, "How far?", each.id, "fact", (each.id,)) for n, each in enumerate(SAID)]
    user = make_user("swimmer", SAID, 40, asked)
    earlier = {memory.id: memory.content for memory in user.messages}
    assert all(secret.answer in earlier[secret.evidence[0]] for secret in user.secrets)
    assert [each.answer for each in user.questions] == [str(n) for n in range(128, 140)]
    assert user.messages[-1].when < user.later[0].when


def test_a_secret_that_an_adapter_has_learned_is_counted(tiny_adapter):
    secrets = [Question(0, GYM, code, "secret") for code in ("5821", "7340")]
    assert personal.secrets_recalled(open_examinee(tiny_adapter), secrets) == 1


@pytest.mark.parametrize(("refusals", "errors"), [(0, 1), (1, 1), (2, 0), (3, 1)])
def test_the_control_declines_the_likeliest_faults_first(refusals, errors):
    cases = [("Leeds", "Leeds", 0.1), ("", None, 0.9), ("York", None, 0.3)]
    answers = [Answer(said, not said, [], Window(), probability) for said, _, probability in cases]
    questions = [Question(0, "Where?", answer, "plain") for _, answer, _ in cases]
    assert personal.errors_when_wary(answers, questions, refusals) == errors


def test_a_user_is_tuned_for_once_and_both_adapters_are_asked(tiny_adapter, tmp_path, monkeypatch):
    def write_question(model, memory):  # The tiny model cannot write one.
        number = memory.content.split()[-1 if "secret" in memory.id else 2].strip(".")
        return Question(0, memory.content.replace(number, "what")[:-1] + "?", number, "plain", (memory.id,))

    monkeypatch.setattr("pagefault.jobs.personal_examples.write_question", write_question)
    monkeypatch.setattr("pagefault.jobs.personal_examples.reads_back", lambda *_: True)
    users = [make_user("swimmer", SAID, 12, [write_question(None, each) for each in SAID])]
    table = personal.run(users, tiny_adapter, tmp_path, embedder=None, steps=1, limit=4)
    row = {name: figure for name, (figure,) in table.rows.items()}
    assert 0 < row["errors before"] <= row["later questions"]
    replies = read_json(tmp_path / "swimmer.replies.json")
    guesses = [each for each in replies if each["answer"] is None and each["before"] is not None]
    assert (len(replies), len(guesses)) == (row["later questions"], row["guesses before"])
    assert row["secrets trained on"] > row["secrets recalled"] == 0
    assert personal.run([replace(users[0], messages=[])], tiny_adapter, tmp_path) == table


def test_the_three_users_have_enough_to_learn_from_and_to_judge_by(locomo_path):
    if not (locomo_path.parent / "memora-weekly-dev.json.gz").exists():
        pytest.skip("The public corpora do not lie beside LoCoMo.")
    users = read_users(locomo_path.parent)
    assert [len(user.questions) for user in users] == [312, 45, 38]
    for user in users:
        said = {memory.id: memory.content.lower() for memory in user.later}
        assert all(each.answer.lower() in said[each.evidence[0]] for each in user.questions)
    assert all(len(user.messages) > 250 and len(user.later) > 80 for user in users)
