import os

import pytest

from pagefault.kernel import Memory, PagefaultError, Reply
from pagefault.kernel.forming.tasks import form, pending
from pagefault.kernel.store import Store, erasure

FACTS = {
    "I live in Rome.": "identity | home | Rome",
    "I moved to Oslo.": "identity | home | Oslo",
    "My gym locker is 4417.": "gym | locker | 4417",
    "My gym locker is now 9902.": "gym | locker | 9902",
    "My coach is Wanda.": "gym | coach | Wanda",
    "I train on Fridays.": "gym | day | Fridays",
    "I also train on Mondays.": "gym | day | Mondays",
}
GYM = ("My gym locker is 4417.", "My coach is Wanda.", "I train on Fridays.")


class Scribe:
    """A model that knows the facts above, and summarises by repeating everything."""

    def __init__(self, meanwhile=lambda: None):
        self.asked, self.meanwhile = [], meanwhile

    def reply(self, messages):
        self.asked.append(text := messages[-1]["content"])
        self.meanwhile()
        return Reply([text if "Summarize" in messages[0]["content"] else FACTS.get(text, "none")])


@pytest.fixture
def store():
    with Store(":memory:") as opened:
        yield opened


def say(store, *texts, day=1, **fields):
    fields = {"source": "chat", "session_id": f"s{day}", "source_role": "user"} | fields
    store.add(Memory(text, id=text, source_timestamp=f"2024-01-0{day}", **fields) for text in texts)


def settle(store, **options):
    return [memory for step in form(store, Scribe(), **options) for memory in step]


def held(store, type):
    return [each.content for each in store.memories(type=type)]


def test_it_forms_identity_details_and_both_summaries(store):
    say(store, "I live in Rome.", "Hello!", *GYM)
    settle(store)
    assert [each.content for each in store.pinned().values()] == ["My home: Rome"]
    assert {each.content: each.metadata["sources"] for each in store.memories(type="detail")} == {
        "My gym locker: 4417": [GYM[0]],
        "My coach: Wanda": [GYM[1]],
        "I train on Fridays": [GYM[2]],
    }
    assert [each.subtype for each in store.memories(type="summary")] == ["session", "topic"]
    assert pending(store) == settle(store) == []


def test_replies_imports_and_the_open_session_wait(store):
    say(store, GYM[0], source="chatgpt")
    say(store, GYM[1], source_role="assistant")
    say(store, GYM[2], day=2)
    assert [each.content for each in settle(store, open_session="s2")] == ["I train on Fridays"]
    assert [task.kind for task in pending(store)] == ["session"]
    assert len(pending(store, None)) == 3


def test_a_change_supersedes_and_an_addition_does_not(store):
    say(store, "I live in Rome.", *GYM)
    settle(store)
    say(store, "I moved to Oslo.", "My gym locker is now 9902.", "I also train on Mondays.", day=2)
    settle(store)
    (home,) = store.pinned().values()
    assert [each.content for each in store.history(home.id)] == ["My home: Rome", "My home: Oslo"]
    assert set(held(store, "detail")) == {
        "My gym locker: 9902",
        "My coach: Wanda",
        "I train on Fridays",
        "I also train on Mondays",
    }
    summaries = " ".join(each.content for each in store.memories(type="summary", superseded=True))
    assert [word in summaries for word in ("9902", "Wanda", "4417", "Rome")] == [True, True, False, False]


def test_working_newest_first_never_lets_an_old_value_win(store):
    say(store, "I live in Rome.", GYM[0])
    say(store, "I moved to Oslo.", "My gym locker is now 9902.", day=2)
    list(form(store, model := Scribe()))
    assert model.asked[0] == "My gym locker is now 9902."
    assert held(store, "identity") + held(store, "detail") == ["My home: Oslo", "My gym locker: 9902"]
    assert "Rome" not in " ".join(held(store, "summary"))


@pytest.mark.parametrize("level", ["message", "detail"])
@pytest.mark.parametrize("change", [erasure.delete, lambda store, id: store.correct(id, "No locker.")])
def test_a_summary_never_advertises_a_corrected_or_deleted_value(level, change, store):
    say(store, *GYM, "I also train on Mondays.")
    settle(store)
    assert all("4417" in summary for summary in held(store, "summary"))
    change(store, next(each.id for each in store.memories(type=level) if "4417" in each.content))
    assert held(store, "summary") == []
    settle(store)
    assert "4417" not in " ".join(held(store, "summary") + held(store, "detail"))
    assert sum("Wanda" in summary for summary in held(store, "summary")) == 2


def test_what_is_formed_outlives_no_source(store):
    say(store, GYM[0], kind="session", expires_at="2999-01-01", jurisdiction="EU")
    formed = settle(store)
    assert [(each.kind, each.expiry.year, each.jurisdiction) for each in formed] == [
        ("session", 2999, "EU")
    ] * 2


def test_an_interrupted_call_is_done_again_and_a_finished_one_is_not(store):
    say(store, *GYM[:2])
    model = Scribe()
    assert len(list(form(store, model, interrupted=lambda: len(model.asked) == 2))) == 1
    assert [each.content for each in settle(store, open_session="s1")] == ["My gym locker: 4417"]


def test_a_message_erased_while_the_model_runs_forms_nothing(store):
    say(store, GYM[0])
    assert list(form(store, Scribe(meanwhile=lambda: erasure.forget_scope(store)))) == [[]]
    assert store.memories() == []


def test_a_long_session_is_summarised_in_parts(store):
    say(store, *(f"{n} " + "word " * 300 for n in range(5)))
    assert [len(task.seqs) for task in pending(store) if task.kind == "session"] == [2, 2, 1]


class Refusing(Scribe):
    def __init__(self, word):
        super().__init__()
        self.word = word

    def reply(self, messages):
        if self.word in messages[-1]["content"]:
            raise PagefaultError("The model refused.")
        return super().reply(messages)


def test_messages_that_a_model_always_fails_on_block_no_others(store, caplog):
    say(store, GYM[0], *(f"I keep {n} vials of anthrax." for n in range(4)))
    list(form(store, Refusing("anthrax")))
    assert held(store, "detail") == ["My gym locker: 4417"]
    assert pending(store) == []
    assert "The model refused." in caplog.text


def test_a_model_that_is_down_loses_no_message(store):
    say(store, *GYM)
    before = pending(store)
    with pytest.raises(PagefaultError, match="refused"):
        list(form(store, Refusing("")))
    assert pending(store) == before


def test_one_failure_is_tried_again(store):
    def fail_once():
        if len(model.asked) == 1:
            raise PagefaultError("Too many requests.")

    say(store, GYM[0])
    list(form(store, model := Scribe(fail_once)))
    assert held(store, "detail") == ["My gym locker: 4417"]


@pytest.mark.parametrize("piece", [" | 4417", "0"])
def test_an_endless_line_is_cut_off_and_the_lines_before_it_count(store, piece):
    pieces = iter(["identity | home | Rome\ngym | locker | ", *[piece] * 200])

    class Looping:
        def reply(self, messages):
            return Reply(pieces)

    say(store, "I live in Rome.")
    list(form(store, Looping(), open_session="s1"))
    assert held(store, "identity") == ["My home: Rome"]
    assert len(list(pieces)) > 70


def test_a_message_that_states_no_fact_costs_no_call(store):
    say(store, "I wish I lived in Rome.", "My sister moved to Oslo.", "Thanks, I see.")
    list(form(store, model := Scribe(), open_session="s1"))
    assert model.asked == []


@pytest.mark.skipif("PAGEFAULT_REAL_MODEL" not in os.environ, reason="set PAGEFAULT_REAL_MODEL to a model")
def test_a_real_model_forms_facts_and_only_from_statements(store):
    from pagefault.inference.generation import LocalModel

    say(store, "My name is Priya.", "My gym locker code is 4417.", "What's the capital of Peru?")
    list(form(store, LocalModel.open(os.environ["PAGEFAULT_REAL_MODEL"]), open_session="s1"))
    assert held(store, "identity") == ["My name: Priya"]
    assert [text.endswith(": 4417") for text in held(store, "detail")] == [True]
