from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from pagefault.kernel import Kernel, Limits, Memory, Request
from pagefault.kernel.paging.links import LinkSearch
from pagefault.kernel.paging.query import read_question
from pagefault.kernel.paging.ranker import Ranker, shipped_rankers
from pagefault.kernel.store.rows import digest


def contents(memories):
    return [memory.content for memory in memories]


def test_the_answer_to_a_matching_question_is_found_without_a_shared_word(kernel, chat, filler):
    talk = chat("Morning.", "Which instrument do you play?", "The oboe, since I was nine.")
    kernel.add([*filler, *talk])
    assert talk[2] in kernel.rank("What instrument do I play?", 2)


def test_the_named_speaker_comes_first(kernel):
    kernel.add(Memory("I adopted a puppy.", speaker=name, session_id=name) for name in ("Ana Ruiz", "Ben"))
    assert kernel.rank("What did Ana adopt?")[0].speaker == "Ana Ruiz"
    assert kernel.rank("What did ben adopt?")[0].speaker == "Ben"


def test_a_question_is_embedded_as_the_speaker_would_put_it():
    (query,) = read_question(
        "Where does Ana keep her bike and Ana's keys?", (), date.today(), {digest("ana")}
    )
    assert query.text == "Where do I keep my bike and my keys?"


@pytest.mark.parametrize(
    ("question", "city"),
    [
        ("Where did I travel in March 2022?", "Rome"),
        ("Where did I travel in 2021?", "Oslo"),
        ("Where did I travel last month?", "Lima"),
        ("Where did I travel in June 2022?", "Kyiv"),
    ],
)
def test_a_period_steers_the_ranking(kernel, question, city):
    trips = {"Oslo": "2021-07-01", "Rome": "2022-03-10", "Lima": "2023-01-20", "Bern": "2023-02-14"}
    kernel.add(Memory(f"I travelled to {name}.", source_timestamp=day) for name, day in trips.items())
    kernel.add([Memory("I travelled to Kyiv last month.", source_timestamp="2022-07-25")])
    assert city in kernel.rank(question, today=date(2023, 2, 15))[0].content


def test_the_users_word_outranks_a_guess_and_earlier_askings(kernel, chat, filler):
    told = chat("My dentist is Dr Okafor.", "Noted.")
    asked = [
        chat("Who is my dentist?", f"Perhaps your dentist is Dr {name}.") for name in ("Lee", "Roy", "Wu")
    ]
    kernel.add([*filler, *told, *(turn for session in asked for turn in session)])
    assert kernel.rank("Who is my dentist?")[0] == told[0]


def test_a_question_about_what_the_assistant_said_finds_the_reply(kernel, chat, filler):
    talk = chat("I need a novel for the train.", "I recommend the novel Piranesi.")
    kernel.add([*filler, *talk])
    assert kernel.rank("Which novel did you recommend?")[0] == talk[1]


def test_a_bare_note_competes_with_turns(kernel, filler):
    kernel.add([*filler, Memory("The rowing club's gate code is 4417.")])
    assert "4417" in kernel.rank("What is the gate code for rowing?")[0].content


@pytest.mark.parametrize("embedded", [False, True])
def test_excluded_memories_are_as_if_never_stored(chat, filler, hashing, embedded):
    talk = chat("I took up pottery.", "What did you make?", "A blue pottery jug.", "Lovely.", "It leaks.")
    withheld = {talk[2].id, filler[3].id, filler[-1].id}

    def signals(memories, exclude):
        with Kernel.open(":memory:", embedder=hashing() if embedded else None) as kernel:
            kernel.add(memories)
            (found,) = kernel.pager.readings(Request("What pottery did I make?", 9, exclude=exclude))
            return found.values, kernel.rank("What pottery did I make?", exclude=exclude)

    values, ranked = signals([*filler, *talk], withheld)
    expected_values, expected = signals([each for each in (*filler, *talk) if each.id not in withheld], ())
    np.testing.assert_allclose(values, expected_values, atol=1e-5)
    assert ranked == expected


def test_another_scope_changes_no_score(tmp_path, filler):
    with Kernel.open(tmp_path / "m.db", scope="a", embedder=None) as ours:
        ours.add(filler)
        before = ours.explain("Is chess fun?")
        with Kernel.open(tmp_path / "m.db", scope="b", embedder=None) as theirs:
            theirs.add(Memory(f"Chess is fun, game {number}.") for number in range(50))
        assert ours.explain("Is chess fun?") == before


def test_an_expired_memory_neither_loads_nor_lifts_its_neighbours(kernel, chat):
    secret, reply = chat("The zeppelin leaves at noon.", "Safe travels.")
    kernel.add([replace(secret, expires_at=datetime.now(UTC) - timedelta(seconds=1)), reply])
    assert kernel.rank("zeppelin") == []


def test_a_refusal_is_never_paged(kernel):
    kernel.add([Memory("I don't know your locker.", source_role="assistant", metadata={"refused": True})])
    assert kernel.rank("locker") == []


def test_the_same_message_five_times_loads_once_and_crowds_nothing_out(kernel):
    kernel.add([Memory("The spare key is with Noor, in a long story about many other things.")])
    kernel.add(Memory("The spare key is under the mat.") for _ in range(400))
    assert len(kernel.page("Where is the spare key?", limit=5).memories) == 2


def test_the_same_words_on_different_days_can_be_different_facts(kernel):
    kernel.add(Memory("I swam yesterday.", source_timestamp=f"2024-03-0{day}") for day in (2, 5))
    assert len(kernel.page("When did I swim?").memories) == 2


def test_a_superseded_version_loads_only_for_the_past_and_never_alone(kernel):
    kernel.add([Memory("I live in Rome.", id="home", source_timestamp="2020-01-01")])
    kernel.store.correct("home", "I live in Oslo.", said_at="2022-01-01")
    assert contents(kernel.page("Where do I live?").memories) == ["I live in Oslo."]
    assert contents(kernel.page("Rome").memories) == ["I live in Oslo."]
    assert kernel.page("Where did I live before?").text.splitlines() == [
        "[1 January 2020]",
        "Note (outdated): I live in Rome.",
        "[1 January 2022]",
        "Note: I live in Oslo.",
    ]
    assert contents(kernel.page("Did I live in Rome before?", limit=1).memories) == ["I live in Oslo."]


@pytest.mark.parametrize(
    "correction",
    [
        "Actually, the gym locker is 52.",
        "My gym locker is 52.",
        "I switched to locker 52.",
        "Sorry, make that 52.",
    ],
)
@pytest.mark.parametrize("limit", [1, 2, 30])
def test_an_old_value_brings_its_correction(kernel, chat, filler, correction, limit):
    kernel.add([*filler, *chat("My gym locker, by the sauna, is 17.", "Noted.", correction)])
    assert "52" in kernel.page("What is by the sauna?", limit).text


def test_a_value_that_changed_back_ends_on_the_latest(kernel, chat):
    kernel.add(chat("My locker is 17.", "Noted.", "My locker is 52.", "Noted.", "My locker is 17."))
    assert [each for each in contents(kernel.page("locker").memories) if "locker" in each][
        -1
    ] == "My locker is 17."


def test_a_reload_brings_only_what_is_new(kernel, chat, filler):
    kernel.add([*chat("My manager is Priya."), *filler, *chat("Priya grew up in Pune.")])
    first = kernel.page("Where is my manager from?", limit=1)
    second = kernel.reload("Where is my manager from?", "Priya", [first], Limits(reload_memories=1))
    assert contents(first.memories + second.memories) == ["My manager is Priya.", "Priya grew up in Pune."]
    assert kernel.reload("Where is my manager from?", "Priya", [first, second], Limits()).memories == []


def test_a_large_store_is_narrowed_without_losing_the_best(kernel):
    kernel.add(Memory(f"Parcel {number} arrived.", session_id=f"s{number // 10}") for number in range(900))
    assert kernel.rank("When did parcel 123 arrive?")[0].content == "Parcel 123 arrived."
    assert len(kernel.rank("parcel", 800)) == 800


def test_an_explanation_accounts_for_the_differences_in_score(kernel, filler):
    kernel.add(filler)
    window, hits = kernel.explain("Is chess fun?", limit=5)
    assert window == kernel.page("Is chess fun?", limit=5)
    assert np.ptp([hit.score - sum(hit.signals.values()) for hit in hits if hit.signals]) < 1e-4


@pytest.mark.parametrize("name", ["keywords", "embeddings"])
def test_the_shipped_weights_name_exactly_the_signals(hashing, filler, name):
    with Kernel.open(":memory:", embedder=hashing() if name == "embeddings" else None) as kernel:
        kernel.add(filler)
        assert shipped_rankers()[name].names == kernel.pager.readings(Request("chess", 9))[0].names


def test_a_fact_about_a_look_alike_is_not_taken_for_a_correction(kernel):
    kernel.add([Memory("My gym locker is 17."), Memory("My pool locker is 52.")])
    assert contents(kernel.rank("Which is my gym locker?", 1)) == ["My gym locker is 17."]


def test_what_was_paged_inside_a_transaction_is_forgotten_when_it_rolls_back(kernel, filler):
    kernel.add(filler)
    with pytest.raises(KeyboardInterrupt), kernel.store.transaction():
        kernel.add([Memory("A zeppelin."), Memory("Another zeppelin.")])
        assert len(kernel.rank("zeppelin")) == 2
        raise KeyboardInterrupt
    kernel.add([Memory("I flew a kite.", speaker="Ana")])
    assert contents(kernel.rank("Ana")) == ["I flew a kite."]


@pytest.mark.parametrize("changes", [5, 30])
def test_a_value_that_keeps_changing_comes_with_the_last_word(kernel, changes):
    series = [Memory("By the sauna, my locker is 0.")]
    series += [Memory(f"My locker is now {number}.") for number in range(1, changes)]
    kernel.add(series)
    assert kernel.page("sauna", 2).memories == series[-2:]
    assert kernel.page("sauna").memories == [series[0], *series[1:][-8:]]


@pytest.mark.parametrize(("notes", "loaded"), [(100, 2), (700, 30)])
def test_memories_with_one_chance_in_a_thousand_load_only_from_a_long_history(
    kernel, monkeypatch, notes, loaded
):
    monkeypatch.setattr(Ranker, "score", lambda _, found: -7.0 * (np.arange(len(found.places)) > 0))
    monkeypatch.setattr(LinkSearch, "links", lambda *_: [])
    kernel.add(Memory(f"Parcel {number} came.") for number in range(notes))
    assert len(kernel.page("Which parcel?", 30).memories) == loaded
