import gzip
import json

import pytest

from pagefault.data_prep.molweni import read_molweni
from pagefault.data_prep.sgd import read_sgd
from pagefault.data_prep.squad import read_squad
from pagefault.kernel import PagefaultError


@pytest.fixture
def saved(tmp_path):
    def save(document):
        (path := tmp_path / "corpus.json.gz").write_bytes(gzip.compress(json.dumps(document).encode()))
        return path

    return save


def asking(question, answer, start=0):
    answers = [{"text": answer, "answer_start": start}] if answer else []
    return {"question": question, "answers": answers, "is_impossible": not answer}


def test_squad_cites_the_sentence_that_holds_the_answer(saved):
    context = "Eels swim far. St. Kilda has none. They spawn at sea."
    qas = [asking("Where?", "at sea", context.index("at sea")), asking("Why?", None)]
    (article,) = read_squad(
        saved({"data": [{"title": "Eel", "paragraphs": [{"context": context, "qas": qas}]}]}), 1
    )
    said = {memory.id: memory.content for memory in article.memories}
    assert list(said.values()) == ["Eels swim far.", "St. Kilda has none.", "They spawn at sea."]
    assert [[said[id] for id in each.evidence] for each in article.questions] == [["They spawn at sea."]]


def test_molweni_keeps_a_repeated_message_once_and_drops_unclear_evidence(saved):
    edus = [{"speaker": "ana", "text": "try the Live CD"}, {"speaker": "bo", "text": "try rebooting"}]
    chats = [
        {"edus": edus[:1], "qas": [asking("What does ana suggest?", "live cd")]},
        {"edus": edus, "qas": [asking("What does ana suggest?", "live cd"), asking("Do what?", "try")]},
    ]
    pooled = read_molweni(saved({"data": {"dialogues": chats}}))
    assert [memory.speaker for memory in pooled.memories] == ["ana", "bo"]
    assert [each.evidence for each in pooled.questions] == [(pooled.memories[0].id,)]


def test_sgd_counts_only_a_new_value_from_the_user(saved):
    def turn(speaker, value):
        actions = [{"act": "INFORM", "slot": "time", "canonical_values": [value]}]
        return {"speaker": speaker, "utterance": value, "frames": [{"service": "Taxi", "actions": actions}]}

    turns = [
        turn("USER", "6"),
        turn("SYSTEM", "7"),
        turn("USER", "6"),
        turn("USER", "dontcare"),
        turn("USER", "8"),
    ]
    found = read_sgd(saved([{"dialogue_id": "a", "turns": turns}, {"dialogue_id": "b", "turns": turns[:4]}]))
    assert [each.changes for each in found] == [(("a:2", "a:4"),)]


@pytest.mark.parametrize("read", [lambda path: read_squad(path, 1), read_molweni, read_sgd])
def test_another_file_is_refused_by_name(saved, read):
    with pytest.raises(PagefaultError, match=r"corpus\.json\.gz"):
        read(saved({"rows": 1}))
