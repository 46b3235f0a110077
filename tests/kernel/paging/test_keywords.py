import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagefault.kernel import Kernel, Memory

FOUND = [
    ("My sister's dog is Rex.", "what's my sister’s dog?"),
    ("We deploy with CI/CD.", "ci/cd"),
    ("The e-mail bounced.", "e-mail"),
    ("I reread Emma.", '"Emma'),
    ("The harbour froze.", "harbour AND NOT (NEAR* OR ^col:"),
    ("我下周去北京开会。", "北京"),
    ("我养了一只猫。", "我的猫叫什么？"),
    ("来月は東京に引っ越します。", "東京"),
    ("ラーメンが好きです。", "ﾗｰﾒﾝ"),
    ("서울에서 살아요.", "서울"),
    ("차가 고장났어요.", "차를 어떻게 했지?"),
    ("The firmware is in C, mostly.", "What is in C?"),
    ("The game is in C#.", "What is in c#?"),
    ("The engine is in C++17.", "What is in C++17?"),
    ("The solver is in C++.", "What is in C++?"),
    ("Wir sind im Café Müller.", "CAFE MULLER"),
    ("Die Straße ist eng.", "STRASSE"),
    ("Я живу в Москве.", "МОСКВЕ"),
    ("Μένω στην Αθήνα.", "ΑΘΗΝΑ"),
    ("İstanbul çok güzel.", "istanbul"),
    ("Mieszkam w Łodzi.", "lodzi"),
    ("मुझे किताब पसंद है।", "किताब"),
    ("I bought skis.", "What did I buy?"),
    ("She was painting.", "paints"),
]


@pytest.fixture(scope="module")
def stocked():
    with Kernel.open(":memory:", embedder=None) as kernel:
        kernel.add(Memory(text) for text, _ in FOUND)
        yield kernel


@pytest.mark.parametrize(("text", "question"), FOUND)
def test_awkward_words_are_found(stocked, text, question):
    assert stocked.rank(question)[0].content == text


@pytest.mark.parametrize("question", ["", "  \n", "?!", '"', "*", "\x00", "🙂", "zeppelin"])
def test_a_question_with_nothing_to_match_loads_nothing(stocked, question):
    assert stocked.page(question).memories == []


def test_a_pasted_document_is_searched_by_its_ends(stocked):
    document = " ".join(f"word{number}" for number in range(5000))
    assert stocked.rank(f"{document} harbour?")[0].content == "The harbour froze."


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.text(st.characters() | st.sampled_from("\"'*^:(){}-+ ,\ud800")))
def test_no_question_breaks_the_search(stocked, question):
    assert "The harbour froze." in stocked.page(f"{question} harbour").text
    assert stocked.store.index.search(f"harbour {question}", 30)
