import itertools

import pytest
from scripted import Scripted

from pagefault.kernel import Memory, PagefaultError, Reply
from pagefault.kernel.forming.summaries import summarize
from pagefault.kernel.forming.tasks import form, pending
from pagefault.kernel.store import Store, erasure

FACTS = {
    "I live in Rome.": "identity | home | Rome",
    "I moved to Oslo.": "identity | home | Oslo",
    "Back in Rome!": "identity | home | Rome",
    "My gym locker is 4417.": "gym | locker | 4417",
    "My gym locker is now 9902.": "gym | gym locker | 9902",
    "sorry, it's actually 341": "gym | gym locker | My gym locker is 341",
    "My office locker is 308.": "office | locker | 308",
    "My coach is Wanda.": "gym | coach | Wanda",
    "I train on Fridays.": "gym | training day | Fridays",
    "I also train on Mondays.": "gym | training day | Mondays",
    "I drive a Civic": "transport | car | Civic",
    "I no longer drive a Civic": "transport | car | no longer drive a Civic",
    "I don't eat pork": "food | diet | pork",
    "the locker is 12": "clinic | fertility clinic locker | 12",
    "I am Zorg": "identity | name | Zorg",
    "my aunt lives in Bern": "identity | home | Bern",
    "Fix this. I am from Graz": "identity | home | Graz",
    "Rex, barks": "pets | name | Rex\nidentity | species | barks\nidentity | home | Paris",
}
GYM = ("My gym locker is 4417.", "My coach is Wanda.", "I train on Fridays.")


class Scribe:
    """A model that knows the facts above, answers as they deserve, and summarises by repeating."""

    def __init__(self, meanwhile=lambda: None):
        self.asked, self.meanwhile = [], meanwhile

    def reply(self, messages):
        self.asked.append(text := messages[-1]["content"])
        self.meanwhile()
        last = text.rpartition("\n")[2]
        if "Summarize" in messages[0]["content"]:
            return Reply([f"{line[2:]} | {line[2:]}\n" for line in text.splitlines()])
        if "still true" in last:
            return Reply(["yes" if "also" in text else "no"])
        if "yes or no" in last:
            return Reply(["no" if any(word in last for word in ("Zorg", "Bern", "Graz")) else "yes"])
        return Reply([FACTS.get(last.removeprefix("New: "), "none")])


@pytest.fixture
def store():
    with Store(":memory:") as opened:
        yield opened


def say(store, *texts, day=1, **fields):
    fields = {"source": "chat", "session_id": f"s{day}", "source_role": "user"} | fields
    store.add(Memory(text, id=text, source_timestamp=f"2024-01-0{day}", **fields) for text in texts)


def settle(store, model=None, **options):
    return [memory for step in form(store, model or Scribe(), **options) for memory in step]


def held(store, *types):
    return [each.content for each in store.memories() if each.type in (types or ("identity", "detail"))]


def test_it_forms_identity_details_and_both_summaries(store):
    say(store, "I live in Rome.", "Hello!", *GYM, "I don't eat pork")
    settle(store)
    assert [each.content for each in store.pinned().values()] == ["My home: Rome"]
    assert {m.content: m.metadata["sources"] for m in store.memories(type="detail")} == {
        "Gym locker: My gym locker is 4417": [GYM[0]],
        "Coach: My coach is Wanda": [GYM[1]],
        "Training day: I train on Fridays": [GYM[2]],
        "Diet: I don't eat pork": ["I don't eat pork"],
    }
    assert [each.subtype for each in store.memories(type="summary")] == ["session", "topic"]
    assert pending(store) == settle(store) == []


def test_a_value_must_be_in_the_message_and_identity_needs_both_of_its_labels(store):
    say(store, "Rex, barks")
    assert [(each.type, each.subtype) for each in settle(store)] == [
        ("detail", "name"),
        ("detail", "species"),
    ]


@pytest.mark.parametrize(
    "chat", [("Be my dungeon master", "I am Zorg"), ("my aunt lives in Bern",), ("Fix this. I am from Graz",)]
)
def test_a_fact_that_may_be_anothers_is_kept_only_on_a_yes(store, chat):
    say(store, "I live in Rome.", *chat)
    settle(store, model := Scribe(), open_session="s1")
    assert held(store) == ["My home: Rome"]
    assert all(text in model.asked[-1] for text in chat)


def test_the_start_of_a_long_session_stays_in_view(store):
    say(store, "Be my dungeon master", *(f"Turn {n}" for n in range(20)), "I am Zorg")
    settle(store, model := Scribe(), open_session="s1")
    assert [text in model.asked[-1] for text in ("dungeon", "Turn 9", "Turn 19")] == [True, False, True]


def test_replies_imports_and_the_open_sessions_summaries_wait(store):
    say(store, "I live in Rome.", source="chatgpt")
    say(store, "I moved to Oslo.", source_role="assistant")
    say(store, *GYM, day=2)
    assert [each.type for each in settle(store, open_session="s2")] == ["detail"] * 3
    assert [task.kind for task in pending(store)] == ["session", "topic"]
    assert len(pending(store, None)) == 3


def test_a_change_supersedes_and_an_addition_does_not(store):
    say(store, "I live in Rome.", *GYM, "I drive a Civic")
    settle(store)
    changes = ("I moved to Oslo.", "My gym locker is now 9902.", "I no longer drive a Civic")
    say(store, *changes, "I also train on Mondays.", "My office locker is 308.", day=2)
    settle(store)
    (home,) = store.pinned().values()
    assert [each.content for each in store.history(home.id)] == ["My home: Rome", "My home: Oslo"]
    assert set(held(store, "detail")) == {
        "Gym locker: My gym locker is now 9902",
        "Office locker: My office locker is 308",
        "Coach: My coach is Wanda",
        "Training day: I train on Fridays",
        "Training day: I also train on Mondays",
        "Car: I no longer drive a Civic",
    }
    summaries = " ".join(each.content for each in store.memories(type="summary", superseded=True))
    assert [word in summaries for word in ("9902", "Wanda", "4417", "Rome")] == [True, True, False, False]


def test_a_bare_correction_is_read_with_the_fact_before_it(store):
    say(store, "My coach is Wanda.", GYM[0], "sorry, it's actually 341")
    settle(store, model := Scribe(), open_session="s1")
    assert [line for line in model.asked[2].splitlines() if "Known" in line] == [
        "Known: gym | gym locker | My gym locker is 4417"
    ]
    assert [each.rpartition(" ")[2] for each in held(store)] == ["Wanda", "341"]


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize(
    ("texts", "current"),
    [
        (("I live in Rome.", "I moved to Oslo.", "Back in Rome!"), "My home: Rome"),
        (("I drive a Civic", "Hello", "I no longer drive a Civic"), "Car: I no longer drive a Civic"),
    ],
)
def test_the_value_said_last_wins_in_whatever_order_they_are_formed(store, texts, current, order):
    for at in order:
        say(store, texts[at], day=at + 1)
        settle(store)
    assert held(store) == [current]


def test_no_reading_replaces_what_the_user_wrote(store):
    say(store, GYM[0])
    (fact,) = settle(store)
    store.correct(fact.id, "My gym locker: 12", said_at="2024-01-03")
    say(store, "My gym locker is now 9902.", day=4)
    settle(store)
    assert held(store) == ["My gym locker: 12", "Gym locker: My gym locker is now 9902"]


def test_each_speaker_has_facts_of_their_own(store):
    say(store, "I live in Rome.", speaker="Ada")
    say(store, "I moved to Oslo.", speaker="Bo")
    assert [(each.speaker, each.supersedes) for each in settle(store)] == [("Ada", None), ("Bo", None)]


def test_a_corrected_import_is_formed_again_if_it_had_been_formed(store):
    say(store, GYM[0], source="chatgpt")
    settle(store, sources=None)
    say(store, "I live in Rome.", source="chatgpt")
    store.correct(GYM[0], "My gym locker is now 9902.")
    store.correct("I live in Rome.", "I moved to Oslo.")
    settle(store)
    assert held(store) == ["Gym locker: My gym locker is now 9902"]


def test_a_remote_model_is_sent_only_what_was_said_to_it(store):
    say(store, "I live in Rome.", *GYM)
    settle(store, open_session="s1")
    say(store, "I drive a Civic", metadata={"said_to": "openai:other"})
    mine = ("My gym locker is now 9902.", "I moved to Oslo.", "I also train on Mondays.")
    say(store, *mine, metadata={"said_to": "claude:this"})
    settle(store, model := Scribe(), said_to="claude:this")
    sent = " ".join(model.asked)
    assert [word for word in ("Rome", "4417", "Wanda", "Fridays", "Civic", "9902") if word in sent] == [
        "9902"
    ]
    assert held(store, "identity") == ["My home: Oslo"]
    assert [each.content for each in settle(store, open_session="s1")] == ["Car: I drive a Civic"]


@pytest.mark.parametrize("level", ["message", "detail"])
@pytest.mark.parametrize("change", [erasure.delete, lambda store, id: store.correct(id, "No locker.")])
def test_a_summary_never_advertises_a_corrected_or_deleted_value(level, change, store):
    say(store, *GYM, "I also train on Mondays.")
    settle(store)
    assert ["4417" in summary for summary in held(store, "summary")] == [True, True]
    change(store, next(each.id for each in store.memories(type=level) if "4417" in each.content))
    assert held(store, "summary") == []
    settle(store)
    assert "4417" not in " ".join(held(store, "summary", "detail"))
    assert sum("Wanda" in summary for summary in held(store, "summary")) == 2


def test_a_summary_keeps_the_sentences_whose_quote_and_numbers_are_in_one_note():
    notes = [Memory("rent is 950"), Memory("the PIN is 4417")]
    reply = "Rent is 950 | Pays 950\nrent is | Rent is 4417\nmy yacht | Owns one\nthe PIN | Owns a yacht"
    summary = summarize(Scripted(reply), notes, "session")
    assert (summary.content, summary.source_text) == ("Pays 950.", "rent is 950")
    assert summarize(Scripted("my yacht | Owns a yacht"), notes, "session") is None


def test_what_is_formed_outlives_no_source_and_ends_nothing_that_lasts(store):
    say(store, "I live in Rome.")
    settle(store)
    say(
        store, "I moved to Oslo.", *GYM[:2], day=2, kind="session", expires_at="2999-01-01", jurisdiction="EU"
    )
    formed = [(each.kind, each.expiry.year, each.jurisdiction) for each in settle(store)]
    assert formed == [("session", 2999, "EU")] * 4
    assert "My home: Rome" in held(store)


def test_an_interrupted_task_is_done_again_and_a_finished_one_is_not(store):
    say(store, *GYM[:2])
    with pytest.raises(KeyboardInterrupt):
        settle(store, Scripted(FACTS[GYM[0]], KeyboardInterrupt()))
    assert [each.content for each in settle(store)] == ["Coach: My coach is Wanda"]


def test_a_message_erased_while_the_model_runs_forms_nothing(store):
    say(store, GYM[0])
    assert list(form(store, Scribe(meanwhile=lambda: erasure.forget_scope(store)))) == [[]]
    assert store.memories() == []


def test_a_fact_corrected_while_the_model_runs_keeps_its_correction(store):
    say(store, GYM[0])
    (fact,) = settle(store)
    say(store, "My gym locker is now 9902.", day=2)
    settle(store, Scribe(meanwhile=lambda: store.correct(fact.id, "My gym locker: 12")))
    assert held(store) == ["My gym locker: 12"]


def test_a_long_session_is_summarised_in_parts(store):
    say(store, *(f"{n} " + "word " * 190 for n in range(7)))
    assert [len(task.seqs) for task in pending(store) if task.kind == "session"] == [4, 3]


class Refusing(Scribe):
    def __init__(self, word):
        super().__init__()
        self.word = word

    def reply(self, messages):
        if self.word in messages[-1]["content"]:
            raise PagefaultError("The model refused.")
        return super().reply(messages)


def test_messages_that_a_model_always_fails_on_block_no_others(store, caplog):
    say(store, *(f"I keep {n} vials of anthrax." for n in range(4)), GYM[0])
    settle(store, Refusing("anthrax"))
    assert held(store, "detail") == ["Gym locker: My gym locker is 4417"]
    assert pending(store) == []
    assert "The model refused." in caplog.text


def test_a_model_that_is_down_loses_no_message(store):
    say(store, *GYM)
    before = pending(store)
    with pytest.raises(PagefaultError, match="refused"):
        settle(store, Refusing(""))
    assert pending(store) == before


def test_one_failure_is_tried_again(store):
    say(store, GYM[0])
    settle(store, Scripted(PagefaultError("Too many requests."), "none", FACTS[GYM[0]]))
    assert held(store) == ["Gym locker: My gym locker is 4417"]


def test_a_label_keeps_nothing_of_an_earlier_message_that_could_be_erased(store):
    say(store, "off to the fertility clinic", "the locker is 12")
    list(form(store, Scribe(), open_session="s1"))
    (fact,) = store.memories(type="detail")
    assert (fact.content, fact.subject, fact.subtype) == ("Locker: the locker is 12", "detail", "locker")
