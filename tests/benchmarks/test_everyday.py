from dataclasses import replace
from datetime import date

import pytest

from pagefault.benchmarks import everyday, scorecard
from pagefault.data_prep.conversation import Conversation, Question
from pagefault.data_prep.people import read_people
from pagefault.evaluation.trials import LOCOMO
from pagefault.kernel import Memory
from pagefault.kernel.window import estimate_tokens

SAID = ["My parking space is B12.", "Parking in town is dear.", "sorry, the parking space is B21"]
PERSON = Conversation(
    "someone",
    [
        Memory(text, str(n), source_role="user", source_timestamp=f"2024-03-0{n + 1}")
        for n, text in enumerate(SAID)
    ],
    [Question(0, "Which is my parking space?", "B21", "changed", ("2",))],
    date(2024, 4, 1),
    changes=(("0", "2"),),
)


def test_a_marked_change_counts():
    rows = everyday.run([PERSON], None, estimate_tokens).rows
    assert rows[everyday.SHOWN_AS_LATER] == rows[everyday.BEST_HIT] == [100, 1]


def test_a_mark_that_the_labels_deny_counts_against_it():
    rows = everyday.run([replace(PERSON, changes=(("1", "2"),))], None, estimate_tokens).rows
    assert rows[everyday.SHOWN_AS_LATER][0] == 0
    unchanged = everyday.run([replace(PERSON, changes=())], None, estimate_tokens).rows
    assert unchanged[everyday.WRONGLY_MARKED][0] > 50


def test_the_scorecard_repeats_the_figures_of_its_tables(monkeypatch):
    monkeypatch.setattr(scorecard, "read_people", lambda split: [PERSON])
    summary, *tables = scorecard.run(
        {LOCOMO: read_people()[:2]}, None, estimate_tokens, corpora=None, sizes=[60]
    )
    recalls = next(table for table in tables if "LoCoMo in 10" in table.columns)
    assert summary.rows["% recall, LoCoMo in 10"] == [recalls.rows["pager, keywords only"][0]]
    assert summary.rows["% recall, LoCoMo in 10"] == [pytest.approx(85, abs=15)]
    assert summary.rows[f"% {everyday.SHOWN_AS_LATER}, tidy people"] == [100]
