import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagefault.kernel.owners import SELF, Person, asked_about, clauses

SISTER, FRIEND = Person("sister"), Person("friend")


@pytest.mark.parametrize(
    ("text", "owners"),
    [
        ("My job is dull.", [SELF]),
        ("im allergic to nuts", [SELF]),
        ("My sister's job is dull.", [SISTER]),
        ("my sisters job is dull", [SISTER]),
        ("I heard my friend moved to Porto.", [FRIEND]),
        ("I found out that my best friend is ill", [FRIEND]),
        ("I told you Priya lives in Pune", [Person(name="priya")]),
        ("I told my sister about my job.", [SELF]),
        ("My doctor says I have asthma.", [SELF]),
        ("Amal's husband broke his wrist.", [Person("amal's husband")]),
        ("My sister’s husband Piet is a pilot.", [Person("sister's husband", "piet")]),
        ("My friend Ilse is allergic to walnuts.", [Person("friend", "ilse")]),
        ("Ilse is my friend.", [Person("friend", "ilse")]),
        ("my dog is called rex", [Person("dog", "rex")]),
        ("A friend of mine lives in Graz.", [FRIEND]),
        ("Mum's birthday is in May.", [Person("mother")]),
        ("My wife and I live in Ghent.", [SELF]),
        ("Piet and I moved.", [SELF]),
        ("I live with my wife and my dog.", [SELF]),
        ("My sister is a vet and I'm a plumber.", [SISTER, SELF]),
        ("I'm a plumber, but my sister is a vet", [SELF, SISTER]),
        ("My sister moved. She lives in Graz. Her son is six.", [SISTER, SISTER, Person("sister's son")]),
        ("I met Dr. Rao with Kofi. He is a nurse.", [SELF, Person(name="kofi")]),
        ("I have a friend who lives in Graz.", [SELF, FRIEND]),
        ("She is a nurse.", [Person()]),
        ("Graham's left, Priya runs the team", [Person(name="graham"), Person(name="priya")]),
        ("My dentist appointment is on the 28th.", [SELF]),
        ("rent is 780", [None]),
        ("Parking is 1,200 a year.", [None]),
        ("they pushed the dentist back, it's now the 28th", [None, None]),
        ("You live in Rome.", [None]),
        ("", []),
    ],
)
def test_each_clause_has_its_owner(text, owners):
    assert [clause.owner for clause in clauses(text)] == owners


def test_a_clause_is_the_text_as_written():
    found = clauses("My sister’s in Graz (Austria), but I pay £1,200. Really!")
    assert [each.text for each in found] == ["My sister’s in Graz (Austria)", "I pay £1,200.", "Really!"]


@pytest.mark.parametrize(
    ("question", "owner"),
    [
        ("where does my brother live?", Person("brother")),
        ("when did I break my wrist?", SELF),
        ("What's my mom's job?", Person("mother")),
        ("When is my dentist appointment?", SELF),
        ("Can you remind me where my sister works?", SISTER),
        ("Did I tell you where my sister works?", SISTER),
        ("What did I buy my sister?", SELF),
        ("When did Caroline go camping?", Person(name="caroline")),
        ("what is amal's husband called", Person("amal's husband")),
        ("Who is my landlord?", Person("landlord")),
        ("Who broke a wrist?", None),
        ("My sister called. What is my PIN?", SELF),
        ("What do you know about me?", SELF),
        ("How much is the rent?", None),
        ("What is Python?", None),
    ],
)
def test_a_question_asks_about_someone(question, owner):
    assert asked_about(question) == owner


PIECES = "I my My sister 's and , who told you me Amal is called a of mine she said . ? - \n 7 é"


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES.split(" ")), max_size=12).map(" ".join) | st.text(max_size=30))
def test_any_text_is_cut_into_its_own_parts(text):
    text = text.replace(" 's", "'s")
    asked_about(text)
    assert all(clause.text and clause.text in text for clause in clauses(text))
