"""A person's own questions, as they really save them, and where their chat answers them."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagefault.data_prep.conversation import Question
from pagefault.evaluation.questions import locate, read_questions, write_questions
from pagefault.evaluation.scoring import grade
from pagefault.kernel import Kernel, Memory, PagefaultError

ROWS = [("Where, exactly, do I live?", "Zürich"), ("What is my PIN?", ""), ("What do I drive?", 'a "Civic"')]
READ = [(question, answer or None) for question, answer in ROWS]


def table(delimiter=",", headings=("question", "answer"), rows=ROWS):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([headings, *rows])
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(text, name="questions.csv", encoding="utf-8"):
        (path := tmp_path / name).write_bytes(text.encode(encoding))
        return read_questions(path)

    return read


def pairs(listed):
    return [(each.question.text, each.question.answer) for each in listed]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (table(), "utf-8"),
        (table(";"), "utf-8-sig"),
        (table("\t"), "utf-16"),
        (table().replace("\r\n", "\r"), "utf-8"),
        ("sep=;\nMy questions;;\n;;\n" + table(";") + ";;\n\n", "utf-8"),
        (
            table(headings=(" Expected Answer ", "Notes", "QUESTION"), rows=[(a, "x", q) for q, a in ROWS]),
            "utf-8",
        ),
        (table(rows=ROWS[:1]) + "\ufeff" + table(rows=ROWS[1:]), "utf-8-sig"),
        (table().replace("PIN?,", "PIN?"), "utf-8"),
        (table().replace("PIN?,", "PIN?, N/A"), "utf-8"),
    ],
)
def test_a_table_as_people_save_it(text, encoding, read):
    assert pairs(read(text, encoding=encoding)) == READ


@pytest.mark.parametrize("day", ["18/04/2024", "4/18/24", "18.04.2024", "2024/04/18", "18-Apr-24", "18-Apr"])
def test_a_date_as_a_spreadsheet_rewrites_it(day, read):
    (listed,) = read(f"question,answer\nWhen was the vet?,{day}")
    assert [grade(f"On April {n}th, 2024.", listed.question) for n in (18, 19)] == ["right", "wrong"]


def test_toml_takes_values_of_any_type(read):
    answers = ["4417", "true", "2024-03-05", '["eggs | egg", "milk"]', '""']
    listed = read("".join(f'[[questions]]\nquestion = "Q?"\nanswer = {each}\n' for each in answers), "q.toml")
    assert [each.question.accepted for each in listed] == [
        ("4417",),
        ("Yes",),
        ("5 March 2024",),
        ("eggs|egg", "milk"),
        (),
    ]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("q.csv", "", "headings"),
        ("q.csv", "question,answer\n", "no questions"),
        ("q.csv", "Where do I live?,Bern\n", "headings"),
        ("q.csv", "question,answer,answer\nA?,b,c", "two columns"),
        ("q.csv", "question,answer\nWhat is my rent?,1,200", "line 2 has more cells"),
        ("q.csv", "question,answer\nWhat is my rent?;950", "line 2 has no ','"),
        ("q.csv", 'question,answer\nA?,"b\nC?,d\n', "stray quote"),
        ("q.csv", "question,answer\nA?,b\n,c", "line 3 has an answer and no question"),
        ("q.toml", '[[questions]]\nquestion = "A?"\nanwser = "b"', "question 1 has the key 'anwser'"),
        ("q.csv", "question,answer\nWhen?,01/02/2024", "line 2.*--date-order"),
        ("q.toml", '[[questions]]\nquestion = "A?', "not TOML"),
        ("q.toml", 'question = "A?"', r"needs \[\[questions\]\]"),
    ],
)
def test_a_bad_file_names_the_place_and_the_cause(name, text, cause, read):
    with pytest.raises(PagefaultError, match=cause):
        read(text, name)


def test_excels_older_encoding_is_refused_with_the_way_out(read):
    with pytest.raises(PagefaultError, match="CSV UTF-8"):
        read(table(), encoding="cp1252")


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.text("ab=+-@,;\"'\t\n é1", min_size=1), st.text('ab=+@,"é1', min_size=1))
def test_what_is_written_reads_back_and_holds_no_formula(tmp_path_factory, text, answer):
    path, text = tmp_path_factory.getbasetemp() / "written.csv", " ".join(f"{text.lstrip(chr(39))}?".split())
    write_questions(path, [Question(0, text, answer + "b", "plain", ("m",))], {"m": Memory("=1+1")})
    (listed,) = read_questions(path)
    assert (listed.question.text, listed.question.answer, listed.quote) == (text, answer + "b", "=1+1")
    cells = [cell for row in csv.reader(path.open(encoding="utf-8-sig")) for cell in row]
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)


@pytest.mark.parametrize(
    ("row", "evidence"),
    [
        ("What is my rent?,950", ("rent",)),
        ("When is the dentist?,Feb 3rd", ("dentist",)),
        ("What pets do I have?,parrot; axolotl", ("parrot", "axolotl")),
        ("Do I have a parrot?,yes", ("parrot",)),
        ("What do I pay a year?,11400,rent is now", ("rent",)),
        ("What is my locker?,95", ()),
        ("What is my locker?,", ()),
    ],
)
def test_the_evidence_is_the_message_that_holds_the_answer(row, evidence, read):
    said = {
        "steps": "I walked 950 steps.",
        "rent": "my  RENT is now 950",
        "dentist": "The dentist moved me to 3 February.",
        "parrot": "Got a parrot!",
        "axolotl": "and an axolotl",
    }
    memories = [Memory(text, id, source_role="user") for id, text in said.items()]
    memories.append(Memory("So your rent is 950.", "echo", source_role="assistant"))
    with Kernel.open(":memory:", embedder=None) as kernel:
        kernel.add(memories)
        (question,) = locate(read(f"question,answer,evidence\n{row}"), memories, kernel)
    assert question.evidence == evidence
